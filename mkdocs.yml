site_name: Tiphys
site_description: A workflow engine that runs Argo Workflows' YAML on a laptop and on Kubernetes
site_dir: dist/site
exclude_docs: |
  /generate.py
  /templates/
  __pycache__/
theme:
  name: readthedocs
  highlightjs: false  # It would load a script from another site.
markdown_extensions:
  - toc: {permalink: true}
  - pymdownx.superfences  # Code blocks inside lists.
extra_css: [style.css]

# With --strict, each of these warnings fails the build.
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - index.md
  - Guide for authors:
      - guide/tutorial.md
      - guide/running.md
      - guide/project.md
      - guide/cache.md
      - guide/runners.md
      - guide/hera.md
      - guide/lint.md
      - guide/testing.md
      - guide/debugging.md
      - guide/retry.md
      - guide/results.md
      - guide/artifacts.md
      - guide/reuse.md
      - guide/cron.md
      - guide/ui.md
  - Operations:
      - operations/install.md
      - operations/migration.md
      - operations/controller.md
      - operations/server.md
      - operations/security.md
      - operations/database.md
      - operations/monitoring.md
      - operations/opentelemetry.md
      - operations/cleanup.md
      - operations/home.md
      - operations/reliability.md
      - operations/performance.md
  - Reference:
      - Command line: reference/cli.md
      - Settings: reference/settings.md
      - reference/environment.md
      - Errors and exit statuses: reference/errors.md
      - reference/selectors.md
      - reference/files.md
      - reference/project-file.md
      - reference/expressions.md
      - reference/templates.md
      - reference/repositories.md
      - reference/local-steps.md
      - reference/pods.md
      - reference/test-format.md
      - reference/api.md
      - reference/compatibility.md
  - Contributing:
      - contributing/architecture.md
      - contributing/development.md
      - contributing/extending.md
      - contributing/guarantees.md
      - contributing/releasing.md
