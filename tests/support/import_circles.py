"""The contract of `.importlinter` that no files import each other in a circle.

Imports in functions and under TYPE_CHECKING count. import-linter's own `acyclic_siblings` is about
folders: it would also refuse two that each use a different file of the other.
"""

from graphlib import CycleError, TopologicalSorter

from importlinter import Contract, ContractCheck, output


class NoCircles(Contract):
    def check(self, graph, verbose):
        importers = {
            module: graph.find_modules_that_directly_import(module)
            for module in sorted(graph.modules)
        }
        try:
            TopologicalSorter(importers).prepare()
        except CycleError as error:
            return ContractCheck(kept=False, metadata={"circle": error.args[1]})
        return ContractCheck(kept=True)

    def render_broken_contract(self, check):
        output.print_error(" -> ".join(check.metadata["circle"]))
