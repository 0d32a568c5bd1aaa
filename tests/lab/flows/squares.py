"""The flow that test_metaflow.py deploys."""

import time

from metaflow import FlowSpec, Parameter, current, retry, schedule, step


@schedule(cron="* * * * *")
class Squares(FlowSpec):
    pause = Parameter("pause", default=0)

    @step
    def start(self):
        time.sleep(self.pause)
        self.numbers = [2, 3]
        self.next(self.square, foreach="numbers")

    @retry(times=1, minutes_between_retries=0)
    @step
    def square(self):
        assert self.input != 3 or current.retry_count, "The first attempt fails."
        self.result = self.input**2
        self.next(self.join)

    @step
    def join(self, inputs):
        self.total = sum(each.result for each in inputs)
        self.next(self.end)

    @step
    def end(self):
        print(f"total={self.total}")


if __name__ == "__main__":
    Squares()
