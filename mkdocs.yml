site_name: napari-strata
strict: true
theme: readthedocs
exclude_docs: "*.py"
hooks: [docs/command_reference.py]
validation: { omitted_files: warn, anchors: warn, unrecognized_links: warn }
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_options: { warnings: false }  # one entry may describe several parameters
            docstring_section_style: list
            show_source: false
            show_root_heading: true
            show_root_full_path: false
            heading_level: 3
nav:
  - index.md
  - Tutorials:
      - tutorials/open.md
      - tutorials/histology.md
      - tutorials/rank.md
      - tutorials/domains.md
      - tutorials/correct.md
      - tutorials/map.md
      - tutorials/study.md
      - tutorials/cohort.md
      - tutorials/keep.md
  - formats.md
  - methods.md
  - large.md
  - api.md
  - commands.md
  - saved.md
  - benchmarks.md
  - architecture.md
