/** Forms made from parameters, and their values as text. */

import { useId } from "preact/hooks";
import type { Parameter } from "../lib/types";
import { Markdown } from "./markdown";

export type Entered = Record<string, string>;

export function givenValue(parameter: Parameter): string | undefined {
  return parameter.value ?? parameter.default ?? parameter.valueFrom?.default;
}

export function enteredValue(parameter: Parameter, entered: Entered): string | undefined {
  return Object.hasOwn(entered, parameter.name) ? entered[parameter.name] : undefined;
}

/** What the user changed, as the API takes it. The rest keep their source, a ConfigMap too. */
export function assignments(parameters: Parameter[], entered: Entered): string[] {
  return parameters.flatMap((parameter) => {
    const isMissing = parameter.value === undefined && !parameter.valueFrom;
    const value = enteredValue(parameter, entered) ?? (isMissing ? parameter.default : undefined);
    return value === undefined ? [] : `${parameter.name}=${value}`;
  });
}

interface FieldProps {
  parameter: Parameter;
  value: string;
  onChange: (value: string) => void;
}

function Field({ parameter, value, onChange }: FieldProps) {
  const id = useId();
  const source = parameter.valueFrom?.configMapKeyRef;
  const required = givenValue(parameter) === undefined && !source;
  // A link may fill in anything. The browser submits no form whose required choice is empty.
  const isRefused =
    !!parameter.enum?.length &&
    !parameter.enum.includes(value) &&
    value !== (givenValue(parameter) ?? "");
  const shown = isRefused ? { value: "", required: true } : { value, required };
  const shared = { id, ...shown, "aria-describedby": parameter.description && `${id}-help` };
  return (
    <div class="field">
      <div class="row">
        <label for={id}>{parameter.name}</label>
        {required && <small>Required</small>}
      </div>
      {parameter.enum?.length ? (
        <select {...shared} onChange={(event) => onChange(event.currentTarget.value)}>
          {!parameter.enum.includes(value) && (
            <option value={shown.value}>
              {isRefused ? `${value} is not a choice` : value || "Choose…"}
            </option>
          )}
          {parameter.enum.map((choice) => (
            <option key={choice} value={choice}>
              {choice}
            </option>
          ))}
        </select>
      ) : (
        <textarea
          {...shared}
          rows={Math.min(value.split("\n").length, 8)}
          spellcheck={false}
          placeholder={source && `From the ConfigMap ${source.name}`}
          onInput={(event) => onChange(event.currentTarget.value)}
        />
      )}
      {parameter.description && (
        <small id={`${id}-help`}>
          <Markdown text={parameter.description} />
        </small>
      )}
    </div>
  );
}

interface FieldsProps {
  parameters: Parameter[];
  entered: Entered;
  onChange: (entered: Entered) => void;
}

export function ParameterFields({ parameters, entered, onChange }: FieldsProps) {
  return (
    <>
      {parameters.map((parameter) => (
        <Field
          key={parameter.name}
          parameter={parameter}
          value={enteredValue(parameter, entered) ?? givenValue(parameter) ?? ""}
          onChange={(value) => onChange({ ...entered, [parameter.name]: value })}
        />
      ))}
    </>
  );
}

export function Value({ text }: { text: string | undefined }) {
  if (!text) return <span class="muted">{text === undefined ? "Not set" : "Empty"}</span>;
  const isLong = text.length > 200 || text.includes("\n");
  return (
    <pre class={isLong ? "value block" : "value"} tabIndex={isLong ? 0 : undefined}>
      {text}
    </pre>
  );
}
