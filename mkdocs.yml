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
  - The method: [defaults.md, model.md, intervals.md, priors.md, choosing.md]
  - Your study: [data.md, missing.md, weights.md, families.md, amounts.md, survival.md, classes.md, clusters.md, pooling.md, slopes.md, smooths.md, effects.md, wide.md, dask.md]
  - Your result: [marginal-effects.md, validation.md, checking.md, writing-up.md, saving.md]
  - Look up: [reference.md, api.md, coming-from.md, gallery.md, performance.md, development.md]
