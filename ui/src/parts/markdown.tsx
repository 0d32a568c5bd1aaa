/** Argo's title and description annotations, which may hold inline Markdown. */

import type { ComponentChildren } from "preact";
import { ARGO, type Metadata } from "../lib/types";

// Code, bold, italics, a link, a bare address. Only elements are made of them, never HTML.
const INLINE =
  /`([^`]+)`|\*\*(.+?)\*\*|(?<!\w)[*_]([^*_\s][^*_]*)[*_](?!\w)|\[([^\]]+)\]\((https?:\/\/[^\s)]+)\)|(https?:\/\/[^\s<]*[^\s<.,;:)])/g;
// What follows is plain text, since the pattern is slow on some long texts.
const LONGEST = 4000;

export function Markdown({ text, hasLinks = true }: { text: string; hasLinks?: boolean }) {
  const source = text.slice(0, LONGEST);
  const parts: ComponentChildren[] = [];
  let end = 0;
  for (const match of source.matchAll(INLINE)) {
    const [whole, code, bold, italic, label, target, bare] = match;
    parts.push(source.slice(end, match.index));
    end = match.index + whole.length;
    if (code) parts.push(<code>{code}</code>);
    else if (bold) parts.push(<strong>{<Markdown text={bold} hasLinks={hasLinks} />}</strong>);
    else if (italic) parts.push(<em>{italic}</em>);
    else if (!hasLinks) parts.push(label ?? bare);
    else {
      parts.push(
        <a class="link" href={target ?? bare} target="_blank" rel="noreferrer">
          {label ?? bare}
        </a>,
      );
    }
  }
  return <>{[...parts, text.slice(end)]}</>;
}

export function titleOf(metadata: Metadata): string | undefined {
  return metadata.annotations?.[`${ARGO}title`] || undefined;
}

export function descriptionOf(metadata: Metadata): string | undefined {
  return metadata.annotations?.[`${ARGO}description`] || undefined;
}

/** An object in a list: its title as a link, over its name and description. */
export function Named({ metadata, href }: { metadata: Metadata; href: string }) {
  const [title, description] = [titleOf(metadata), descriptionOf(metadata)];
  return (
    <div class="named">
      <a href={href}>{title ? <Markdown text={title} hasLinks={false} /> : metadata.name}</a>
      {(title || description) && (
        <small>
          {title && metadata.name}
          {title && description && " · "}
          {description && <Markdown text={description} />}
        </small>
      )}
    </div>
  );
}
