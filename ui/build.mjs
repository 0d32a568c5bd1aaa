// Bundles src/ into the folder that the server serves: node build.mjs [FOLDER]
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename, join, relative, resolve } from "node:path";
import { gzipSync } from "node:zlib";
import { build } from "esbuild";

const folder = resolve(process.argv[2] ?? "../src/tiphys/server/ui");
const assets = join(folder, "assets");

// esbuild makes a chunk for each set of entry points that share code, which would cut the main
// bundle into a dozen files. It stays whole if all that is fetched later imports all of it.
const keepMainWhole = {
  name: "keep-main-whole",
  setup(bundler) {
    bundler.onResolve({ filter: /^\./ }, ({ kind, path, resolveDir }) => {
      if (kind !== "dynamic-import") return;
      return { namespace: "later", path: relative(".", join(resolveDir, path)) };
    });
    bundler.onLoad({ filter: /./, namespace: "later" }, ({ path }) => ({
      contents: `import "./src/main"; export * from ${JSON.stringify(`./${path}`)};`,
      resolveDir: ".",
    }));
  },
};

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
  plugins: [keepMainWhole],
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
// Or the browser would learn of them only once the script has come.
const preloads = Object.values(metafile.outputs)
  .find(({ entryPoint }) => entryPoint === "src/main.tsx")
  .imports.filter(({ kind }) => kind === "import-statement")
  .map(({ path }) => `<link rel="modulepreload" href="assets/${basename(path)}" />`);
writeFileSync(join(folder, "index.html"), page.replace("</head>", `${preloads.join("")}</head>`));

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
