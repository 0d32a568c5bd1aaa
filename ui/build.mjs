// Bundles src/ into the folder that the server serves: node build.mjs [FOLDER]
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { gzipSync } from "node:zlib";
import { build } from "esbuild";

const folder = resolve(process.argv[2] ?? "../src/tiphys/server/ui");
const assets = join(folder, "assets");

const { metafile, outputFiles } = await build({
  entryPoints: ["src/main.tsx", "src/styles/main.css", "src/icon.svg"],
  outdir: assets,
  entryNames: "[name]-[hash]",
  bundle: true,
  splitting: true,
  minify: true,
  format: "esm",
  target: "es2023",
  loader: { ".woff2": "file", ".svg": "copy" },
  metafile: true,
  write: false,
  logLevel: "warning",
});

rmSync(folder, { recursive: true, force: true });
mkdirSync(assets, { recursive: true });
for (const { path, contents } of outputFiles) {
  writeFileSync(path, contents);
  if (/\.(js|css)$/.test(path)) writeFileSync(`${path}.gz`, gzipSync(contents, { level: 9 }));
}

const names = outputFiles.map(({ path }) => basename(path));
const page = readFileSync("src/index.html", "utf8").replace(
  /assets\/(\w+)(\.\w+)/g,
  (_, stem, suffix) =>
    `assets/${names.find((name) => name.startsWith(`${stem}-`) && name.endsWith(suffix))}`,
);
writeFileSync(join(folder, "index.html"), page);

const packages = new Set(
  Object.keys(metafile.inputs).flatMap(
    (path) => /^node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? [],
  ),
);
const licences = [...packages].sort().map((path) => {
  const file = readdirSync(path).find((name) => /^licen[cs]e/i.test(name));
  return `${path.replace("node_modules/", "")}\n\n${readFileSync(join(path, file), "utf8")}`;
});
writeFileSync(join(assets, "licences.txt"), licences.join(`\n${"-".repeat(80)}\n`));
