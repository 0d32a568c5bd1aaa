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

/** The file of an entry point, and all that it imports at once. */
function filesOf(entry) {
  const { outputs } = metafile;
  const files = new Set(Object.keys(outputs).filter((file) => outputs[file].entryPoint === entry));
  for (const file of files) {
    for (const { kind, path } of outputs[file].imports)
      if (kind === "import-statement") files.add(path);
  }
  if (!files.size) throw new Error(`${entry} is not an entry point`);
  return [...files].map((file) => basename(file));
}

// The browser would learn of these only once the file that names them has come. The font would
// then come too late for the first layout, which would be done again.
const font = names.find((name) => name.endsWith(".woff2"));
for (const [file, entry] of [
  ["index.html", "src/main.tsx"],
  ["others.html", "later:src/pages/others"],
]) {
  const links = [
    ...filesOf(entry).map((name) => `<link rel="modulepreload" href="assets/${name}" />`),
    `<link rel="preload" as="font" href="assets/${font}" crossorigin />`,
  ];
  writeFileSync(join(folder, file), page.replace("</head>", `${links.join("")}</head>`));
}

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
