"""Random workflows whose steps read one another's outcomes, and that know their own order."""

import random

from tests.support.engine.generated import Generator


class Connected(Generator):
    """Each template is called from one place, so its name stands for that step or hook."""

    def spec(self):
        self.exporters = []
        spec = super().spec()
        self.by_name = {template["name"]: template for template in self.templates}
        self.holder, self.earlier, self.calls, self.hook_owner = {}, {}, {}, {}
        entry = {"template": spec["entrypoint"], "hooks": dict(spec.get("hooks", {}))}
        if "onExit" in spec:
            entry["hooks"]["exit"] = {"template": spec["onExit"]}
        self._connect(entry, None, set())
        exported = [n for n in self.exporters if self.hook_owner.keys().isdisjoint(self.around(n))]
        if "onExit" in spec and exported and "container" in self.by_name[spec["onExit"]]:
            tag = f"{{{{workflow.outputs.parameters.{exported[0]}}}}}"
            self.by_name[spec["onExit"]]["container"] = {"image": "x", "args": ["0", tag]}
        return spec

    def around(self, name):
        """The template, and those that it lies in."""
        while name is not None:
            yield name
            name = self.holder[name]

    def before(self, name):
        return {earlier for outer in self.around(name) for earlier in self.earlier[outer]}

    def _connect(self, step, holder, earlier):
        name = step["template"]
        self.holder[name], self.earlier[name], self.calls[name] = holder, earlier, step
        for hook in step.get("hooks", {}).values():
            self.hook_owner[hook["template"]] = name
            self._connect(hook, holder, earlier)
        template, done = self.by_name[name], set()
        for group in template.get("steps", ()):
            for member in group:
                self._connect(member, name, set(done))
            done |= {member["template"] for member in group}
        tasks = {task["name"]: task for task in template.get("dag", {}).get("tasks", ())}
        for task in tasks.values():
            named = task.get("dependencies") or [n for n in tasks if n in task.get("depends", "")]
            needs = {tasks[each]["template"] for each in named}
            self._connect(task, name, needs.union(*(self.earlier[each] for each in needs)))

    def _container(self, may_be_daemon):
        if may_be_daemon and self._chance(0.08):
            return {"container": {"image": "x", "args": ["0"]}, "daemon": True}
        template = super()._container(may_be_daemon)
        if "outputs" in template and self._chance(0.15):
            self.exporters.append(self.templates[-1]["name"])
            exported = template["outputs"]["parameters"][0] | {"globalName": self.exporters[-1]}
            template["outputs"] = {"parameters": [exported]}
        return template

    def _dag(self, depth):
        if self._chance(0.5):
            return super()._dag(depth)
        tasks = []
        for number in range(self.random.randint(1, 5)):
            earlier = self.random.sample(tasks, min(len(tasks), self.random.randint(0, 2)))
            tasks.append(self._step("tasks", f"d{number}", earlier, depth))
            tasks[-1]["dependencies"] = [each["name"] for each in earlier]
        return {"dag": {"tasks": tasks}}

    def _step(self, root, name, earlier, depth):
        step = super()._step(root, name, earlier, depth)
        plain = [each["name"] for each in earlier if "withItems" not in each]
        if plain and "when" not in step and self._chance(0.15):
            phase = self.random.choice(("Failed", "Succeeded"))
            step["when"] = f"{{{{{root}.{self.random.choice(plain)}.status}}}} == {phase}"
        if "exit" in step.get("hooks", {}) and self._has_output(step) and "withItems" not in step:
            field = self.random.choice(("outputs.parameters.o", "outputs.result", "exitCode"))
            value = {"name": "i", "value": f"{{{{{root}.{name}.{field}}}}}"}
            step["hooks"]["exit"]["arguments"] = {"parameters": [value]}
        return step


class Timeless(Connected):
    """What it does follows from its values alone, so two runs can be compared."""

    def spec(self):
        spec = super().spec()
        spec.pop("activeDeadlineSeconds", None)
        for template in self.templates:
            template.pop("timeout", None)
            template.pop("failFast", None)
        return spec

    def behave(self, step):
        dice = random.Random(f"{self.seed}/{self.work_of(step)}")
        seconds = 10**6 if step.template.daemon else dice.randint(1, 9)
        code = 0 if step.template.daemon else dice.choices((0, 1, 64), (40, 2, 1))[0]
        return seconds, code, str(dice.randint(0, 3))

    @staticmethod
    def work_of(step):
        return step.template.name, step.template.inputs.parameters[0].value
