/** The text of a file that is dropped on the editor. */

const MOST_MIB = 2;

function encodingOf([first, second]: Uint8Array): string {
  if (first === 0xff && second === 0xfe) return "utf-16le";
  return first === 0xfe && second === 0xff ? "utf-16be" : "utf-8";
}

/** Not `file.text()`, which replaces what it cannot read, and says nothing. */
export async function textOf(file: File): Promise<string> {
  if (file.size > MOST_MIB * 2 ** 20) throw new Error(`${file.name} is over ${MOST_MIB} MiB.`);
  const content = new Uint8Array(await file.arrayBuffer());
  try {
    return new TextDecoder(encodingOf(content), { fatal: true }).decode(content);
  } catch {
    throw new Error(`${file.name} is not text. Save it as UTF-8.`);
  }
}
