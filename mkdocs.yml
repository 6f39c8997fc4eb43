site_name: bayesridge
strict: true
validation:
  omitted_files: warn
  anchors: warn
markdown_extensions:
  - toc:
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            # Several parameters share one entry, and ``**options`` stands for many.
            docstring_options: {warn_unknown_params: false, warn_missing_types: false}
            filters: ["!^_"]
            inherited_members: true
            show_bases: false
            show_root_heading: true
            show_source: false
nav:
  - Start here: index.md
  - Tutorial: tutorial.md
  - Guides:
      - The fit: [report.md, defaults.md, intervals.md, priors.md, choosing.md, adaptive.md, bounds.md]
      - Your data: [data.md, missing.md, weights.md, wide.md, sparse.md, dask.md]
      - Your response: [families.md, amounts.md, survival.md, classes.md]
      - Your design: [clusters.md, pooling.md, slopes.md, smooths.md, effects.md]
      - Your result: [marginal-effects.md, validation.md, checking.md, writing-up.md, saving.md]
  - Methods:
      - model.md
      - methods/defaults.md
      - methods/intervals.md
      - methods/priors.md
      - methods/choosing.md
      - methods/bounds.md
      - methods/missing.md
      - methods/weights.md
      - methods/wide.md
      - methods/sparse.md
      - methods/families.md
      - methods/survival.md
      - methods/classes.md
      - methods/clusters.md
      - methods/pooling.md
      - methods/slopes.md
      - methods/smooths.md
      - methods/effects.md
      - methods/validation.md
  - Reference: [reference.md, api.md, coming-from.md, gallery.md, performance.md, format.md, development.md]
