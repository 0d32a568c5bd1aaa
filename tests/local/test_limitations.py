from tiphys.local.limitations import notes_for
from tiphys.spec.types.workflow_spec import WorkflowSpec
from tiphys.spec.yaml.reading import decode, parse_yaml

DEMANDING = """
nodeSelector: {pool: fast}
podSpecPatch: '{"runtimeClassName": "gvisor", "terminationGracePeriodSeconds": 1}'
volumes: [{name: shared, nfs: {server: s, path: /}}]
templates:
  - name: main
    steps:
      - - name: inner
          inline:
            tolerations: [{key: spot}]
            container:
              image: x
              resources: {limits: {memory: 1Gi}}
              securityContext: {runAsUser: 5}
  - {name: apply, resource: {action: apply}}
"""


def notes(text, runner):
    return "\n".join(notes_for(decode(parse_yaml(text), WorkflowSpec), runner))


def test_a_plain_workflow_needs_no_note():
    assert notes("templates: [{name: a, container: {image: x, command: [ls]}}]", "host") == ""


def test_each_field_that_has_no_effect_is_named():
    said = notes(DEMANDING, "sandbox")
    for words in "nodeSelector, tolerations", "runtimeClassName", "securityContext":
        assert words in said
    assert "resources.limits (" in said
    assert "terminationGracePeriodSeconds" not in said


def test_an_engine_applies_limits_and_users():
    said = notes(DEMANDING, "podman")
    assert "resources" not in said
    assert "securityContext" not in said
