"""Random workflows that use the engine's features together."""

import random

_OUTPUT = {"parameters": [{"name": "o", "valueFrom": {"path": "/o", "default": "0"}}]}
_INPUT = {"parameters": [{"name": "i", "default": "0"}]}
_DEPENDS = ("{0}", "{0}.Failed || {0}.Succeeded", "!{0}.Succeeded", "{0}.Omitted || {0}.Errored")


class Generator:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.seed = seed
        self.templates = []

    def behave(self, step):
        """The same for one node in every run of one seed."""
        dice = random.Random(f"{self.seed}/{step.node_name}")
        seconds = dice.choice((3, 10**6, 10**6)) if step.template.daemon else dice.randint(1, 9)
        return seconds, dice.choices((0, 1, 64), (12, 2, 1))[0], str(dice.randint(0, 3))

    def spec(self):
        spec = {"entrypoint": self._template(0), "templates": self.templates}
        if self._chance(0.3):
            spec["parallelism"] = self.random.randint(1, 3)
        if self._chance(0.3):
            spec["onExit"] = self._template(2)
        if self._chance(0.1):
            spec["activeDeadlineSeconds"] = self.random.randint(2, 20)
        if self._chance(0.1):
            spec["hooks"] = self._hooks("workflow", with_exit=False)
        return spec

    def _chance(self, share):
        return self.random.random() < share

    def _template(self, depth, *, may_be_daemon=False):
        template = {"name": f"t{len(self.templates)}", "inputs": _INPUT}
        self.templates.append(template)
        if depth < 3 and self._chance((1, 0.4, 0.2)[depth]):
            template |= self._steps(depth) if self._chance(0.5) else self._dag(depth)
            if self._chance(0.3):
                template["parallelism"] = self.random.randint(1, 2)
            if self._chance(0.15):
                template["failFast"] = True
        elif self._chance(0.15):
            template["suspend"] = {"duration": str(self.random.randint(0, 5))}
        else:
            template |= self._container(may_be_daemon)
        if self._chance(0.2):
            template["retryStrategy"] = {
                "limit": self.random.randint(0, 2),
                "retryPolicy": self.random.choice(("Always", "OnFailure", "OnError")),
                **({"backoff": {"duration": "2", "factor": 2}} if self._chance(0.5) else {}),
            }
        return template["name"]

    def _container(self, may_be_daemon):
        template = {"container": {"image": "x", "args": ["{{inputs.parameters.i}}"]}}
        if may_be_daemon and self._chance(0.08):
            return template | {"daemon": True}
        template["outputs"] = _OUTPUT
        if self._chance(0.15):
            template["synchronization"] = {"mutexes": [{"name": self.random.choice("ab")}]}
        if self._chance(0.1):
            key = f"k{len(self.templates)}-{{{{inputs.parameters.i}}}}"
            template["memoize"] = {"key": key, "cache": {"configMap": {"name": "c"}}}
        if self._chance(0.1):
            template["timeout"] = "5s"
        return template

    def _steps(self, depth):
        groups, earlier = [], []
        for group in range(self.random.randint(1, 3)):
            names = [f"s{group}{n}" for n in range(self.random.randint(1, 3))]
            groups.append([self._step("steps", name, earlier, depth) for name in names])
            earlier = earlier + groups[-1]
        return {"steps": groups}

    def _dag(self, depth):
        tasks = []
        for number in range(self.random.randint(1, 5)):
            earlier = self.random.sample(tasks, min(len(tasks), self.random.randint(0, 2)))
            task = self._step("tasks", f"d{number}", earlier, depth)
            task.pop("continueOn", None)
            if earlier:
                terms = (f"({self.random.choice(_DEPENDS).format(e['name'])})" for e in earlier)
                task["depends"] = self.random.choice((" && ", " || ")).join(terms)
            tasks.append(task)
        return {"dag": {"tasks": tasks}}

    def _step(self, root, name, earlier, depth):
        step = {"name": name, "template": self._template(depth + 1, may_be_daemon=True)}
        sources = [s["name"] for s in earlier if self._has_output(s) and "withItems" not in s]
        value = "0"
        if sources and self._chance(0.6):
            value = f"{{{{{root}.{self.random.choice(sources)}.outputs.parameters.o}}}}"
        if self._chance(0.25):
            step["withItems"] = list(range(self.random.randint(1, 4)))
            value = "{{item}}"
        step["arguments"] = {"parameters": [{"name": "i", "value": value}]}
        if self._chance(0.2):
            step["when"] = f"{value} != 1"
        if self._chance(0.3):
            step["continueOn"] = {"failed": True, "error": self._chance(0.5)}
        if self._chance(0.15):
            step["hooks"] = self._hooks(f"{root}.{name}", with_exit=True)
        return step

    def _has_output(self, step):
        return any(t["name"] == step["template"] and "outputs" in t for t in self.templates)

    def _hooks(self, subject, *, with_exit):
        phase = self.random.choice(("Running", "Succeeded", "Failed"))
        hooks = {
            "h": {"template": self._template(3), "expression": f"{subject}.status == '{phase}'"}
        }
        if with_exit and self._chance(0.6):
            hooks["exit"] = {"template": self._template(2)}
        return hooks
