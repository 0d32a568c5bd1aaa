"""What a step needs beside the user's container. A pod holds no more than that."""

import msgspec

from tiphys.ports.runner import Step
from tiphys.spec import keys
from tiphys.spec.types.template import Template
from tiphys.spec.types.values import Parameter


def runs_executor(template: Template) -> bool:
    """It is a resource, data, http or plugin template, whose main container is ours."""
    return template.container is None and template.script is None and template.container_set is None


def is_agent_work(template: Template) -> bool:
    """Argo gives it to its agent pod, so it has no exit code."""
    return template.http is not None or template.plugin is not None


def file_parameters(template: Template) -> list[Parameter]:
    return [
        each for each in template.outputs.parameters if each.value_from and each.value_from.path
    ]


def archives_logs(template: Template) -> bool:
    return template.archive_location is not None and bool(template.archive_location.archive_logs)


def reports_progress(step: Step) -> bool:
    """It has Argo's progress annotation, or mentions the file that progress is written to."""
    template = step.template
    for metadata in (template.metadata, step.settings.pod_metadata):
        if metadata is not None and keys.PROGRESS in metadata.annotations:
            return True
    text = msgspec.json.encode(
        (template.container, template.script, template.container_set, template.sidecars)
    )
    return b"ARGO_PROGRESS_FILE" in text or b"/var/run/argo/progress" in text


def executor_account(step: Step) -> str:
    """The account that reports results, if it is not the step's own."""
    for executor in (step.template.executor, step.settings.executor):
        if executor is not None and executor.service_account_name:
            return executor.service_account_name
    return ""
