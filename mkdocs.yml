site_name: kinlearn
site_description: Bandits and MDPs that learn what many related tasks share
strict: true
use_directory_urls: false # so that the pages also open from disk
hooks: [scripts/manual/pages.py]
watch: [README.md, CHANGELOG.md, CONTRIBUTING.md, src]

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false # the reader's own fonts; the default ones come from the network
  features: [content.code.copy, navigation.footer, navigation.sections]
  palette:
    primary: teal

extra_css: [maths.css]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            extensions: [scripts/manual/docstrings.py]
            docstring_options: {warn_unknown_params: false, warn_missing_types: false}
            docstring_section_style: list
            filters: ["!^_"]
            heading_level: 2
            inherited_members: true
            line_length: 80
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_attribute_values: false
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false

markdown_extensions:
  - pymdownx.arithmatex: {generic: true}
  - pymdownx.highlight
  - pymdownx.superfences
  - tables
  - toc: {permalink: true, toc_depth: 3}

# index.md, changelog.md, contributing.md and reference/ are made by scripts/manual/pages.py.
nav:
  - Home: index.md
  - tutorial.md
  - How to:
      - how-to/decider.md
      - how-to/bandits.md
      - how-to/logs.md
      - how-to/serve.md
      - how-to/many-mdps.md
      - how-to/transfer-mdps.md
      - how-to/inventory.md
      - how-to/episodes.md
      - how-to/experiments.md
  - The maths:
      - maths/decider.md
      - maths/learned-prior.md
      - maths/exploration.md
      - maths/mtlr-oful.md
      - maths/mtlr-lsvi.md
      - maths/buc-matrixrl.md
      - maths/policies.md
  - Evidence:
      - performance.md
      - rivals.md
      - findings.md
      - papers.md
  - Reference:
      - glossary.md
      - Overview of the API: api.md
      - Python:
          - reference/decider.md
          - reference/bandits.md
          - reference/rl.md
          - reference/offline.md
          - reference/experiments.md
          - reference/envs.md
          - reference/theory.md
          - reference/results.md
      - reference/command.md
      - service.md
      - formats.md
  - The project:
      - changelog.md
      - contributing.md
      - architecture.md
