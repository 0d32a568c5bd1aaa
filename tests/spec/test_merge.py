import copy

import pytest

from tiphys.spec.merge import join_specs, with_template_defaults
from tiphys.spec.problems import InvalidInput
from tiphys.spec.strategic_merge import merge_patch
from tiphys.spec.types.template import Template
from tiphys.spec.types.workflow_spec import WorkflowSpec
from tiphys.spec.yaml.reading import decode, parse_yaml


def spec(text):
    return decode(parse_yaml(text), WorkflowSpec)


def template(text):
    return decode(parse_yaml(text), Template)


@pytest.mark.parametrize(
    ("base", "patch", "result"),
    [
        ("{a: 1, b: {c: 1, d: 1}}", "{a: null, b: {c: 2}}", "{b: {c: 2, d: 1}}"),
        ("{args: [a], tolerations: [{key: a}]}", "{args: [b], tolerations: [{key: b}]}", None),
        (
            "{containers: [{name: a}, {name: b, env: [{name: X, value: p}]}, {name: c}]}",
            "{containers: [{name: new}, {name: b, env: [{name: X, value: q}]}]}",
            "{containers: [{name: new}, {name: a}, {name: b, env: [{name: X, value: q}]},"
            " {name: c}]}",
        ),
        (
            "{env: [{name: a}, {name: b}]}",
            "{env: [{name: a, $patch: delete}]}",
            "{env: [{name: b}]}",
        ),
        ("{env: [{name: a}]}", "{env: [{$patch: replace}, {name: b}]}", "{env: [{name: b}]}"),
        ("{a: {b: 1}}", "{a: {$patch: replace, c: 1}}", "{a: {c: 1}}"),
        (
            "{volumes: [{name: v, emptyDir: {}}]}",
            "{volumes: [{name: v, secret: {}, $retainKeys: [name, secret]}]}",
            "{volumes: [{name: v, secret: {}}]}",
        ),
        (
            "{env: [{name: a}, {name: b}]}",
            "{$setElementOrder/env: [{name: b}, {name: a}]}",
            "{env: [{name: b}, {name: a}]}",
        ),
        ("{finalizers: [a, b]}", "{$deleteFromPrimitiveList/finalizers: [a]}", "{finalizers: [b]}"),
    ],
)
def test_strategic_merge(base, patch, result):
    inputs = parse_yaml(base), parse_yaml(patch)
    before = copy.deepcopy(inputs)
    assert merge_patch(*inputs) == parse_yaml(result or patch)
    assert inputs == before


def test_a_list_item_needs_its_merge_key():
    with pytest.raises(InvalidInput, match="merge key: name"):
        merge_patch({"containers": []}, {"containers": [{"image": "alpine"}]})


def test_the_workflow_beats_its_template_which_beats_the_defaults():
    joined = join_specs(
        spec("{parallelism: 0, nodeSelector: {a: own}, archiveLogs: false}"),
        spec("{entrypoint: stored, parallelism: 5, nodeSelector: {a: stored, b: stored}}"),
        spec("{entrypoint: default, archiveLogs: true, suspend: true, volumes: [{name: v}]}"),
    )
    assert joined == spec(
        "{entrypoint: stored, parallelism: 0, archiveLogs: false, volumes: [{name: v}], "
        "nodeSelector: {a: own, b: stored}}"
    )


def test_arguments_and_hooks_do_not_mix_their_sources():
    joined = join_specs(
        spec("""
            hooks: {exit: {template: own}}
            arguments:
              parameters: [{name: a, value: ""}, {name: b}]
              artifacts: [{name: x, s3: {key: own}}, {name: z, raw: {data: own}}]"""),
        spec("""
            hooks: {exit: {templateRef: {name: lib}}, running: {template: stored}}
            arguments:
              parameters: [{name: a, valueFrom: {supplied: {}}}, {name: b, value: stored}]
              artifacts: [{name: x, s3: {bucket: b, key: k}}, {name: z, s3: {key: k}}]"""),
        None,
    )
    assert joined == spec("""
        hooks: {exit: {template: own}, running: {template: stored}}
        arguments:
          parameters: [{name: a, value: ""}, {name: b, value: stored}]
          artifacts: [{name: x, s3: {bucket: b, key: own}}, {name: z, raw: {data: own}}]""")


def test_template_defaults_give_only_the_body_of_the_templates_own_type():
    defaults = template(
        "{timeout: 5s, retryStrategy: {limit: 2, retryPolicy: Always}, script: {image: python},"
        " container: {image: alpine, env: [{name: A}]}}"
    )
    own = template("{name: t, retryStrategy: {limit: 0}, container: {env: [{name: B}]}}")
    assert with_template_defaults(own, defaults) == template(
        "{name: t, timeout: 5s, retryStrategy: {limit: 0, retryPolicy: Always},"
        " container: {image: alpine, env: [{name: B}, {name: A}]}}"
    )
    assert with_template_defaults(template("{steps: []}"), defaults).container is None
