- id: tiphys-lint
  name: tiphys lint
  description: Check Argo workflows, templates and cron workflows.
  # Only changed files are passed, so the templates that they refer to come from the whole tree.
  entry: tiphys lint --offline --skip-other-files --templates .
  language: python
  types_or: [yaml, json]
  require_serial: true
