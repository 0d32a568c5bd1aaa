import type { ComponentChildren } from "preact";
import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import { Icon, type IconName } from "./icon";

export interface ButtonProps {
  label: string;
  icon?: IconName;
  look?: "primary" | "danger" | "quiet";
  isIconOnly?: boolean;
  disabled?: boolean;
  /** Given if the button starts an action, which a double click must do only once. */
  isBusy?: boolean;
  /** Without it, the button submits its form. */
  onClick?: () => unknown;
}

export function Button({ label, icon, look, isIconOnly, disabled, isBusy, onClick }: ButtonProps) {
  const click = (event: MouseEvent) => {
    // By its second click the button may be the opposite one, or that of a dialog.
    if (isBusy || (isBusy === false && event.detail > 1)) event.preventDefault();
    else onClick?.();
  };
  return (
    <button
      type={onClick ? "button" : "submit"}
      class={`button ${look ?? ""} ${isIconOnly ? "square" : ""}`}
      aria-label={isIconOnly ? label : undefined}
      title={isIconOnly ? label : undefined}
      disabled={disabled}
      // Not disabled, which would take the focus away.
      aria-disabled={isBusy || undefined}
      aria-busy={isBusy || undefined}
      onClick={click}
    >
      {icon && <Icon name={icon} />}
      {!isIconOnly && label}
    </button>
  );
}

interface TextProps {
  label: string;
  value: string;
  placeholder?: string;
  /** Called once typing has paused. */
  onChange: (value: string) => void;
  onEnter?: (isBackwards: boolean) => void;
  isSearch?: boolean;
}

/** A text box in a toolbar. The key "/" goes to the page's last one that `isSearch`. */
export function Filter({ label, value, placeholder, onChange, onEnter, isSearch }: TextProps) {
  const [draft, setDraft] = useState(value);
  const timer = useRef(0);
  useLayoutEffect(() => {
    if (!timer.current) setDraft(value);
  }, [value]);
  useLayoutEffect(() => () => clearTimeout(timer.current), []);
  return (
    <span class={isSearch ? "filter search" : "filter"}>
      {isSearch && <Icon name="search" />}
      <input
        type="text"
        aria-label={label}
        placeholder={placeholder ?? label}
        value={draft}
        spellcheck={false}
        onInput={({ currentTarget: { value: typed } }) => {
          setDraft(typed);
          clearTimeout(timer.current);
          timer.current = setTimeout(() => {
            timer.current = 0;
            onChange(typed);
          }, 200);
        }}
        onKeyDown={(event) => event.key === "Enter" && onEnter?.(event.shiftKey)}
      />
    </span>
  );
}

interface SelectProps {
  label: string;
  value: string;
  /** Each is a value, or a value and its text. */
  options: (string | [string, string])[];
  onChange: (value: string) => void;
}

export function Select({ label, value, options, onChange }: SelectProps) {
  return (
    <select
      aria-label={label}
      value={value}
      onChange={(event) => onChange(event.currentTarget.value)}
    >
      {options.map((option) => {
        const [key, text] = typeof option === "string" ? [option, option] : option;
        return (
          <option key={key} value={key}>
            {text}
          </option>
        );
      })}
    </select>
  );
}

interface CheckProps {
  label: string;
  checked: boolean;
  isBare?: boolean;
  onChange: (checked: boolean) => void;
}

export function Check({ label, checked, isBare, onChange }: CheckProps) {
  return (
    <label class="check">
      <input
        type="checkbox"
        checked={checked}
        onChange={(event) => onChange(event.currentTarget.checked)}
      />
      <span class={isBare ? "unseen" : undefined}>{label}</span>
    </label>
  );
}

interface TabsProps {
  label: string;
  /** Each is a key and its text. */
  tabs: [string, string][];
  current: string;
  onChange: (key: string) => void;
  children: ComponentChildren;
}

export function Tabs({ label, tabs, current, onChange, children }: TabsProps) {
  const id = useId();
  const step = (event: KeyboardEvent, index: number) => {
    const offset = { ArrowRight: 1, ArrowLeft: -1 }[event.key];
    const next = offset && tabs.at((index + offset) % tabs.length);
    if (!next) return;
    onChange(next[0]);
    document.getElementById(id + next[0])?.focus();
  };
  return (
    <>
      <div class="tabs" role="tablist" aria-label={label}>
        {tabs.map(([key, text], index) => (
          <button
            key={key}
            id={id + key}
            type="button"
            role="tab"
            aria-selected={key === current}
            tabIndex={key === current ? 0 : -1}
            onClick={() => onChange(key)}
            onKeyDown={(event) => step(event, index)}
          >
            {text}
          </button>
        ))}
      </div>
      <div class="tab-panel" role="tabpanel" aria-labelledby={id + current}>
        {children}
      </div>
    </>
  );
}
