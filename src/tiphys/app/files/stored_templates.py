"""Fetching the stored templates that files refer to, for commands that otherwise work offline."""

from collections.abc import Callable, Sequence
from pathlib import Path

from tiphys.base.errors import NotFound
from tiphys.local.home import find_home
from tiphys.local.project.loading import find_project_file, load_project
from tiphys.local.project.objects import library_of
from tiphys.service.options import Options
from tiphys.spec.project.types import Overrides
from tiphys.spec.types.kinds import template_kind
from tiphys.spec.types.workflow_spec import WorkflowSpec
from tiphys.spec.validation.calls import Lookup
from tiphys.spec.validation.references import fetch_referenced, referenced_templates, spec_of
from tiphys.spec.validation.validate import with_templates_of
from tiphys.spec.yaml.reading import Document

# A namespace (empty for the command's own), a name, and whether it is a cluster template.
_Key = tuple[str, str, bool]


def project_library(options: Options, tell: Callable[[str], None]) -> list[Document]:
    """The objects in the `files` of the nearest project file, which serve every namespace."""
    if not (file := find_project_file(Path.cwd())):
        return []
    project = load_project(file, [], Overrides())
    library = library_of(project, find_home(options.home), tell) if project else []
    for document in library:
        document.resource.metadata.namespace = ""
    return library


def lookup_for(
    documents: Sequence[Document], library: Sequence[Document], options: Options | None
) -> dict[str, Lookup]:
    """For each of the documents' namespaces, a lookup in `library` and then in the backend.

    Without `options` there is no backend to ask.
    """
    stored: dict[_Key, WorkflowSpec | None] = {}

    def lookup_in(namespace: str) -> Lookup:
        return with_templates_of(
            library, namespace, lambda name, is_cluster: stored.get((namespace, name, is_cluster))
        )

    namespaces = {document.resource.metadata.namespace for document in library}
    lookups = {namespace: lookup_in(namespace) for namespace in namespaces}
    # Most files need no backend, and then none is opened.
    if options and any(
        lookups[document.resource.metadata.namespace](*reference) is None
        for document in library
        for reference in referenced_templates(spec_of(document.resource) or WorkflowSpec())
    ):
        import asyncio

        asyncio.run(_fetch(documents, lookups, stored, options))
    return lookups


async def _fetch(
    documents: Sequence[Document],
    lookups: dict[str, Lookup],
    stored: dict[_Key, WorkflowSpec | None],
    options: Options,
) -> None:
    from tiphys.app.backends import open_backend

    async with open_backend(options) as backend:
        for document in documents:
            namespace = document.resource.metadata.namespace

            async def get(
                name: str, is_cluster: bool, home: str = namespace
            ) -> WorkflowSpec | None:
                key = (home, name, is_cluster)
                if lookups[home](name, is_cluster) is None and key not in stored:
                    try:
                        found = await backend.get(
                            template_kind(is_cluster), home or backend.namespace, name
                        )
                        stored[key] = spec_of(found)
                    except NotFound:
                        stored[key] = None
                return lookups[home](name, is_cluster)

            await fetch_referenced(spec_of(document.resource) or WorkflowSpec(), get)
