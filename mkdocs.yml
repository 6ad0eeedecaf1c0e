# The manual as a site. `make docs` builds it, and fails on a warning such as a broken link.
site_name: tf_roi_ops
site_dir: out/site
use_directory_urls: false  # So that it opens from a folder.
strict: true
exclude_docs: "*.py*"
validation:
  anchors: warn
extra_css: [site.css]
theme:
  name: material
  font: false
markdown_extensions: [pymdownx.superfences]
nav:
  - Overview: index.md
  - install.md
  - Tutorial: tutorial.md
  - examples.md
  - api.md
  - reference.md
  - pixels.md
  - padding.md
  - rotated.md
  - keras.md
  - jax.md
  - deployment.md
  - porting.md
  - performance.md
  - developing.md
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_options: { returns_multiple_items: false, returns_named_value: false }
            extensions: [docs/shared_help.py]
            docstring_section_style: list
            filters: ["!^_", "!^(build|call|compute_.*|get_config|on_.*|.*_own_variables)$"]
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false
