from kinlearn.cli.terminal import show, with_flags


def test_arguments_become_flags():
    message = 'give `start=`, `skip_bad_rows=True` or `thousands="."` for `price`, not a=b'
    assert with_flags(message) == (
        'give --from, --skip-bad-rows or --thousands "." for `price`, not a=b'
    )


def test_cells_are_shown_as_typed_and_never_obeyed(capsys):
    show(["name", "value"], [["`task=`", 1 / 3], ["\x1b[2J", 2]])
    assert capsys.readouterr().out == "name     value\n`task=`  0.3333\n\\x1b[2J  2\n"
