"""One row for each rule: a fault, and words that its one problem must hold."""

import pytest
from msgspec import structs

from tests.support.manifests import SAY, manifest, problems_of, workflow
from tiphys.spec.types.workflow_spec import WorkflowSpec

BOX = "container: {image: alpine}"
A = "{name: a, template: say}"


def echo(name, text, more=""):
    arguments = f'{{parameters: [{{name: text, value: "{text}"}}]}}'
    return f"{{name: {name}, template: echo, arguments: {arguments}, {more}}}"


def dag(*tasks):
    return f"dag: {{tasks: [{', '.join(tasks)}]}}"


def running(text):
    return f'container: {{image: alpine, args: ["{text}"]}}'


ERRORS = [
    ("inputs: {}", "has no type"),
    ("steps: [[{name: a}]]", "needs one of template"),
    ("steps: [[{template: say}]]", "name is required"),
    ("steps: [[{name: a, template: sya}]]", "Did you mean 'say'?"),
    ("steps: [[{name: a, templateRef: {name: lib, template: t}}]]", "'lib' not found"),
    ("steps: [[{name: a, inline: {container: {}}}]]", "image may not be empty"),
    ("steps: [[{name: a, template: say, hooks: {up: {template: say}}}]]", "expression required"),
    (f"steps: [[{echo('a', '{{steps.a.id}}')}]]", "only in its hooks"),
    (f"steps: [[{A}], [{echo('b', '{{steps.a.outputs.parameters.p}}')}]]", "no such output"),
    (f"steps: [[{A}]], timeout: 5s", "doesn't support timeout"),
    (f"steps: [[{A}]], activeDeadlineSeconds: 5", "only valid for leaf"),
    (f"steps: [[{A}]], resourceClaims: [{{name: gpu}}]", "create no pod"),
    (
        f"steps: [[{A}]], outputs: {{parameters: [{{name: p, valueFrom: {{path: /p}}}}]}}",
        "parameter or",
    ),
    (dag(A, "{name: b, template: say, depends: a.Done}"), "result 'Done'"),
    (dag("{name: 1a, template: say}", "{name: b, template: say, depends: 1a}"), "digit"),
    (dag("{name: a, template: say, dependencies: [a]}"), "a -> a"),
    (dag(A, echo("b", "is {{tasks.a.status}}")), "missing dependency 'a'"),
    (f"dag: {{target: z, tasks: [{A}]}}", "target 'z'"),
    (running("{{workflow.failures}}"), "exit handler"),
    (running("{{workflow.nmae}}"), "Did you mean 'workflow.name'?"),
    (running("{{workflow.outputs.parameters.p}}"), "globalName"),
    (running("{{item.x}}"), "withItems"),
    ('http: {url: "{{pod.name}}"}', "runs a pod"),
    (f"{BOX}, retryStrategy: {{retryPolicy: always}}", "Did you mean 'Always'?"),
    (f"{BOX}, activeDeadlineSeconds: -1", "positive integer"),
    (f"{BOX}, initContainers: [{{image: alpine}}]", "container name"),
    (f"{BOX}, podResources: {{limits: {{gpu: 1}}}}", "pod-level"),
    (f"{BOX}, outputs: {{artifacts: [{{name: a, path: /a/../../b}}]}}", "traversal"),
    (f"{BOX}, inputs: {{artifacts: [{{name: a, path: /a, optional: true, from: b}}]}}", "'from'"),
    (f"{BOX}, archiveLocation: {{hdfs: {{addresses: [a], path: /p}}}}", "hdfsUser"),
    (f"{BOX}, metrics: {{prometheus: [{{name: m, counter: {{value: '1'}}}}]}}", "help string"),
    ("containerSet: {containers: [{name: a, dependencies: [a]}]}", "cycle"),
    ("resource: {action: create, manifest: 'a: ['}", "valid yaml"),
    ("resource: {action: create}", "manifest or manifestFrom"),
    ("plugin: {a: {}, b: {}}", "exactly one key"),
]
WARNINGS = [
    (running("{{= 1 + }}"), "expression will fail"),
    (running("{{= inputs.parameters.lost }}"), "inputs.parameters.lost"),
    (running("{{input.parameters.p}}"), "Did you mean 'inputs.parameters.p'?"),
    (running("{{item}}"), "withItems"),
    (running("{{= sprig.trimm('a') }}"), "Did you mean 'sprig.trim'?"),
    (running("{{= sprig['trimm']('a') }}"), "unknown function 'sprig.trimm'"),
    (running("{{= spig.trunc(1, 'a') }}"), "Did you mean 'sprig.trunc(...)'?"),
    (running("{{= 'a' | uper() }}"), "Did you mean 'upper'?"),
    (running("{{= filtre([1], # > 0) }}"), "Did you mean 'filter'?"),
    (running("{{= now().Fromat('2006') }}"), "Did you mean 'Format'?"),
    (running("{{= workflow.name.trim() }}"), "Did you mean 'trim(...)'?"),
    (f"{BOX}, retryStrategy: {{expression: 'asint({{{{workflow.name}}}}) > 1'}}", "'asInt'?"),
    ("http: {url: u, successCondition: 'asInt(response.body) > 1'}", "without sprig or asInt"),
    ("steps: [[{name: a, template: say, when: 'len(a) > 1'}]]", "only inside {{="),
    ("steps: [[{name: a, template: say, when: 'lenn(a) > 1'}]]", "Did you mean 'len'?"),
    ("steps: [[{name: a, template: say, when: 'sprig.trim(a) == a'}]]", "function 'sprig.trim'"),
    (
        "steps: [[{name: a, template: say, when: 'odd({{workflow.name}}{{workflow.uid}})'}]]",
        "unknown function 'odd'",
    ),
    (running("{{= sprg.trim('a') }}"), "Did you mean 'sprig.trim(...)'?"),
    (running("{{= sprig.env('A') }}"), "cannot read the controller's environment"),
    (
        "steps: [[{name: a, template: say, hooks: {u: {template: say, expression: lenn(a)}}}]]",
        "unknown function 'lenn'",
    ),
    (
        "steps: [[{name: a, template: say, arguments: "
        "{artifacts: [{name: f, raw: {data: x}, fromExpression: frist(a)}]}}]]",
        "Did you mean 'first'?",
    ),
    ("steps: [[{name: a, template: say, when: '(a == b'}]]", "condition will fail"),
    ("steps: [[{name: a, template: say, onExit: lost}]]", "'lost' undefined"),
    ("steps: [[{name: a, template: say, hooks: {exit: {}}}]]", "names no template"),
    ("steps: [[{name: a, template: say, hooks: {exit: {template: echo}}}]]", "not supplied"),
    ("steps: [[{name: a, template: say, withParam: 'a,b'}]]", "JSON list"),
    ("steps: [[{name: a, template: say, arguments: {parameter: []}}]]", "'parameters'?"),
    (f"steps: [[{A}, {echo('b', '{{steps.a.outputs.result}}')}]]", "at the same time"),
    (dag(A, echo("b", "is {{tasks.a.outputs.result}}")), "missing dependency 'a'"),
    (dag(A, "{name: b, template: say, depends: 'a &&'}"), "depends will fail"),
    (dag("{name: a-x, template: say}", echo("b", "{{=tasks.a-x.id}}", "depends: a-x")), "hyphen"),
    ("suspend: {duration: 5 minutes}", "not a duration"),
    (f"{BOX}, retryStrategy: {{limit: many}}", "whole number"),
    (f"{BOX}, podSpecPatch: 'contianers: []'", "Did you mean 'containers'?"),
    ("container: {image: a, volumeMounts: [{name: v, mountPath: /v}]}", "volume 'v' not found"),
]
CLEAN = [
    running("{{= let f = sprig.trim; let s = sprig; f(s.upper('lenn(a)')) }}"),
    running("{{= not (1 in ([1])) ? now().UTC().Format('06') : sprig.contains('a', 'b') }}"),
    "container: {image: a, newer: null, ports: [{containerPort: 1, newer: ~}]}, newer: null",
    running("{{= inputs.parameters.lost ?? 'none' }} {{ .Values.x }} {{outputs.result}}"),
    running("{{workflow.creationTimestamp.Y}} {{node.name}} {{pod.name}} {{ unclosed"),
    f"steps: [[{echo('a', '{{item.any}}', 'withParam: ' + chr(39) + '[]' + chr(39))}]]",
    "steps: [[{name: a, templateRef: {name: lib, template: '{{item}}'}, withItems: [t]}]]",
    "steps: [[{name: a, template: say, when: '{{workflow.name}} == 1 && {{workflow.uid}}'}]]",
    "steps: [[{name: a, template: say, hooks: {u: {template: say, expression: steps.a.id}}}]]",
    "resource: {action: create, manifest: 'a: {{workflow.name}}'}",
    dag(A, "{name: b, template: say, depends: a}", echo("c", "{{tasks.a.status}}", "depends: b")),
]


@pytest.mark.parametrize(("main", "words"), ERRORS + WARNINGS, ids=lambda text: text[:40])
def test_a_fault_gives_one_problem(main, words):
    (problem,) = problems_of(workflow(main))
    assert words in problem.describe()
    assert problem.is_error == ((main, words) in ERRORS)
    assert "name: main" in problem.position.source


@pytest.mark.parametrize("main", CLEAN)
def test_no_false_alarm(main):
    assert problems_of(workflow(main)) == []


@pytest.mark.parametrize(
    "default",
    [
        "retryStrategy: {retryPolicy: onError}",
        "templateDefaults: {retryStrategy: {retryPolicy: onError}}",
    ],
)
def test_a_misspelt_default_policy_is_an_error(default):
    (problem,) = problems_of(workflow(BOX, default))
    assert problem.is_error
    assert "Did you mean 'OnError'?" in problem.describe()


def test_all_errors_come_at_once():
    tasks = dag("{name: a_1, template: sya, depends: z}")
    text = workflow(f"{tasks}, retryStratgy: {{}}", "podGC: {strategy: Never}")
    assert sum(problem.is_error for problem in problems_of(text)) == 5


def test_a_misspelt_field_is_not_also_reported_as_missing():
    (problem,) = problems_of(workflow("containr: {image: alpine}"))
    assert problem.suggestion == "Did you mean 'container'?"


@pytest.mark.parametrize(("order", "errors"), [("make use", 0), ("use make", 1)])
def test_a_global_output_is_read_only_after_the_step_that_exports_it(order, errors):
    steps = ", ".join(f"[{{name: {name}, template: {name}}}]" for name in order.split())
    outputs = "outputs: {parameters: [{name: p, value: v, globalName: g}]}"
    more = f"- {{name: make, {BOX}, {outputs}}}\n"
    more += f"- {{name: use, {running('{{workflow.outputs.parameters.g}}')}}}"
    problems = problems_of(workflow(f"steps: [{steps}]", more))
    assert ["has not run" in problem.suggestion for problem in problems] == [True] * errors


def test_lint_warns_of_a_name_that_kubernetes_will_refuse():
    text = manifest(f"templates: [{SAY}]", "WorkflowTemplate", "My_Templates")
    (problem,) = problems_of(text, submitting=False)
    assert ("lower-case" in problem.message, problem.is_error) == (True, False)


def test_only_a_submission_needs_the_values_of_arguments():
    text = workflow(BOX, "arguments: {parameters: [{name: region}]}")
    assert problems_of(text, submitting=False) == []
    assert "-p region=VALUE" in problems_of(text)[0].suggestion


def test_the_controllers_defaults_count():
    text = manifest(f"templates: [{SAY}]")
    assert problems_of(text, defaults=WorkflowSpec(entrypoint="say")) == []
    assert "entrypoint is required" in problems_of(text)[0].message


def test_a_stored_template_is_checked_against_its_caller():
    library = manifest(
        f"entrypoint: t\ntemplates: [{{name: t, {running('{{workflow.parameters.p}}')}}}]",
        "WorkflowTemplate",
        "lib",
    )
    caller = f"{library}---\n" + manifest("workflowTemplateRef: {name: lib}")
    (problem,) = problems_of(caller)
    assert "in WorkflowTemplate 'lib'" in problem.message
    assert "workflowTemplateRef" in problem.position.source
    assert problems_of(caller + "  arguments: {parameters: [{name: p, value: v}]}") == []


def test_a_reference_in_the_wrong_scope_says_so():
    library = manifest(f"templates: [{SAY}]", "ClusterWorkflowTemplate", "lib")
    caller = workflow("steps: [[{name: a, templateRef: {name: lib, template: say}}]]")
    assert "clusterScope: true" in problems_of(f"{library}---\n{caller}")[0].suggestion


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("schedules: []", "at least one schedule"),
        ("schedules: ['@daily']\ntimezone: Europe/Pari", "'Europe/Paris'?"),
        ("schedules: ['@daily']\nstartingDeadlineSeconds: -1", "must be positive"),
    ],
)
def test_cron_settings(setting, words):
    spec = f"{setting}\nworkflowSpec: {{entrypoint: say, templates: [{SAY}]}}"
    (problem,) = problems_of(manifest(spec, "CronWorkflow"))
    assert words in problem.describe()


def test_every_expression_of_an_event_binding_is_checked():
    spec = """
        event: {selector: one1(payload)}
        submit:
          workflowTemplateRef: {name: t}
          metadata: {name: two(payload), labels: {a: three(payload)}}
          arguments: {parameters: [{name: p, valueFrom: {event: sprig.four(payload)}}]}
    """
    problems = problems_of(manifest(spec, "WorkflowEventBinding"))
    assert [each.message.split("'")[1] for each in problems] == [
        "one1",
        "two",
        "three",
        "sprig.four",
    ]


@pytest.mark.parametrize(
    ("main", "words"),
    [
        (
            dag("{name: a, template: echo}"),
            "templates.main.tasks.a templates.echo inputs.parameters.text was not supplied",
        ),
        (
            f"steps: [[{A}], [{{name: b, template: echo}}]]",
            "templates.main.steps[1].b templates.echo inputs.parameters.text was not supplied",
        ),
        (
            "steps: [[{name: a, template: sya}]]",
            "templates.main.steps[0].a template name 'sya' undefined",
        ),
        (dag("{template: say}"), "spec.templates[main].dag.tasks[0].name is required"),
    ],
)
def test_a_problem_that_has_no_file_is_placed_in_argos_notation(main, words):
    (problem,) = problems_of(workflow(main))
    assert structs.replace(problem, position=None).describe().startswith(words)
