import type { Values } from "../lib/types";
import { type Fact, Facts, Section } from "../parts/layout";
import { givenValue, Value } from "../parts/parameters";

export function ParameterValues({ title, values }: { title: string; values?: Values }) {
  const texts = (values?.parameters ?? []).map((each) => [each.name, givenValue(each)] as const);
  if (values?.result !== undefined) texts.push(["result", values.result]);
  const facts = texts.map(([name, text]): Fact => [name, <Value key={name} text={text} />]);
  const artifacts = values?.artifacts?.map(({ name }) => name).join(", ");
  if (!facts.length && !artifacts) return null;
  return (
    <Section title={title}>
      <Facts facts={[...facts, ["Artifacts", artifacts]]} />
    </Section>
  );
}
