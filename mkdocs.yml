site_name: wuglab
strict: true
use_directory_urls: false  # so that the pages also open as files
hooks: [docs/hooks/pages.py]
exclude_docs: |
  hooks/
  __pycache__/
watch: [README.md]
extra_css: [style.css]
extra:
  generator: false

theme:
  name: material
  font: false  # the reader's own, and none from a font host
  palette: { primary: teal, accent: teal }
  features: [content.code.copy, navigation.footer]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - attr_list
  - def_list
  - md_in_html
  - tables
  - toc: { permalink: true }
  - pymdownx.highlight: { pygments_lang_class: true }
  - pymdownx.superfences

nav:
  - Home: index.md
  - install.md
  - tutorial.md
  - Analyse data:
      - Your own data: data.md
      - lab-files.md
      - listeners.md
      - fitting.md
      - calibration.md
      - hierarchical.md
      - counts.md
      - analyses.md
      - sorting.md
  - Design a study:
      - own-study.md
      - study-files.md
      - stimuli.md
      - boards.md
      - planning.md
  - Run a study:
      - running.md
      - pairs.md
      - hosting.md
  - Models:
      - All models: models.md
      - own-model.md
      - Trial by trial:
          - models/exemplar.md
          - models/prototype.md
          - models/rational.md
          - models/gcm.md
          - models/mpm.md
          - models/alcove.md
          - models/sustain.md
          - models/boundary.md
          - models/mixture.md
          - models/proportion.md
          - models/static.md
      - Whole boards:
          - models/gp.md
          - models/harmonic.md
          - models/nearest.md
          - models/axis.md
          - models/cotraining.md
      - graph-models.md
      - Views and pairs: co-training.md
      - scikit-learn.md
  - Built-in studies:
      - All studies: studies.md
      - studies/distribution-shift.md
      - studies/social-categories.md
      - studies/test-item-order.md
      - studies/category-shift.md
      - studies/prior-exposure.md
      - studies/manifolds.md
      - studies/co-training.md
      - studies/free-sort.md
      - studies/six-problems.md
      - studies/five-four.md
  - Reference:
      - reference/cli.md
      - reference/api.md
      - reference/study-file.md
      - reference/output.md
      - limits.md
  - clusters.md
  - benchmarks.md
  - citing.md
  - Changing wuglab:
      - architecture.md
      - protocol.md
