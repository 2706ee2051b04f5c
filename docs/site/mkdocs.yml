# The settings of scripts/docs. Pages are named by their paths in the repository, which hooks.py arranges.
site_name: Lacuna
docs_dir: assets
site_dir: ../../build/site
use_directory_urls: false
hooks: [hooks.py]
extra_css: [site.css]

strict: true
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
not_in_nav: README.md

theme:
  name: material
  font: false  # They would come from another host.
  features: [content.code.copy, navigation.footer, navigation.prune, navigation.tabs, search.highlight]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default}
    - {media: "(prefers-color-scheme: dark)", scheme: slate}

plugins:
  - search:
      # `nn::Adam` is two words, and `mask_nan` one.
      separator: '[\s\-,:!=\[\]()<>{}"`/&*;]+|\.(?!\d)'
      # Stop words would drop `where` and `any`, and with stems a search for `keep_dims` finds nothing.
      pipeline: [trimmer]

markdown_extensions:
  - attr_list
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      # GitHub's anchors.
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}

nav:
  - Start here:
      - docs/index.md
      - docs/first-hour.md
      - docs/from-pytorch.md
  - How-to:
      - docs/how-to/install.md
      - docs/how-to/tables.md
      - docs/how-to/interop.md
      - docs/how-to/imputing.md
      - docs/how-to/training.md
      - docs/how-to/own-loop.md
      - docs/how-to/large-data.md
      - docs/how-to/sequences.md
      - docs/how-to/odes.md
      - docs/how-to/fine-tuning.md
      - docs/how-to/export.md
      - docs/how-to/serving.md
      - docs/how-to/scaling.md
      - docs/how-to/embedding.md
      - docs/how-to/debugging.md
  - Concepts:
      - docs/concepts/tensors.md
      - docs/concepts/masks.md
      - docs/concepts/graph.md
      - docs/concepts/loops.md
      - docs/concepts/transforms.md
      - docs/architecture.md
  - Reference:
      - docs/reference/ops.md
      - docs/reference/nn.md
      - docs/reference/linear-algebra.md
      - docs/reference/densities.md
      - docs/reference/onnx.md
      - docs/reference/command.md
      - docs/reference/file-formats.md
      - docs/reference/checkpoints.md
      - docs/performance.md
      - docs/reference/compatibility.md
      - API:
          - docs/reference/api.md
  - Changelog: CHANGELOG.md
  - CONTRIBUTING.md
