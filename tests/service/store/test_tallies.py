import numpy as np
import sqlalchemy as sa

from kinlearn.service.store import schema, tallies
from kinlearn.service.web.charts import Timeline


def test_merging_old_tallies_changes_no_chart(start, store):
    local = start(store)
    now, rng = local.clock(), np.random.default_rng(0)
    times = now - 10 ** rng.uniform(0, 7.2, 1500)

    def charts(connection):
        timelines = [Timeline.between(now - 10**power, now) for power in np.arange(1, 7.5, 0.25)]
        return [tallies.by_time(connection, line.start, line.width) for line in timelines]

    with local.database.writing() as connection:
        for source in "ab":
            tally = tallies.Tally(source)
            for time in times:
                tally.at(time)["decisions"] += 1
            tally.write(connection)
        size = sa.select(sa.func.count()).select_from(schema.tallies)
        before, size_before = charts(connection), connection.scalar(size)
        tallies.merge_old(connection, now)
        assert charts(connection) == before
        assert connection.scalar(size) < 0.6 * size_before
    assert local.counts("decisions") == (3000,)
