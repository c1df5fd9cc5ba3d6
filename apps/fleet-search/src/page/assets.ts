import { SCRIPT } from "./script.ts";
import { STYLE } from "./style.ts";

/** Nothing inline runs, nothing comes from elsewhere, and no string can be turned into markup. */
export const POLICY =
  "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

const HTML = `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Fleet search</title>
<link rel="icon" href="data:,">
<link rel="stylesheet" href="page.css">
<script type="module" src="page.js"></script>
</head>
<body>
<nav aria-labelledby="clusters-title">
  <h1>Fleet search</h1>
  <h2 id="clusters-title">Clusters</h2>
  <ul id="clusters"></ul>
</nav>
<main>
  <form id="filters" role="search">
    <input name="q" type="search" aria-label="Search" placeholder="Part of a name, or labels such as app=web" autocomplete="off" autofocus>
    <select name="kind" aria-label="Kind"><option value="">All kinds</option></select>
    <select name="cluster" aria-label="Cluster"><option value="">All clusters</option></select>
    <input name="namespace" aria-label="Namespace" placeholder="All namespaces" list="namespaces" autocomplete="off">
    <datalist id="namespaces"></datalist>
  </form>
  <form id="login" hidden>
    <input name="token" type="password" aria-label="Token" placeholder="A bearer token of the hub" autocomplete="off">
    <button>Sign in</button>
  </form>
  <p id="notice" role="alert" hidden></p>
  <div id="results">
    <table>
      <thead><tr><th>Name</th><th>Kind</th><th>Namespace</th><th>Cluster</th><th>Status</th><th>Age</th></tr></thead>
      <tbody id="rows"></tbody>
    </table>
  </div>
  <footer>
    <span id="count" role="status"></span>
    <button id="previous" disabled>Previous</button>
    <button id="next" disabled>Next</button>
  </footer>
</main>
<aside id="detail" aria-labelledby="title" hidden>
  <header><h2 id="title"></h2><button id="close">Close</button></header>
  <pre id="yaml" tabindex="0"></pre>
</aside>
</body>
</html>
`;

/** They hold no object data, so anyone who can connect may have them. */
export const ASSETS = new Map([
  ["/", { type: "text/html", text: HTML }],
  ["/page.css", { type: "text/css", text: STYLE }],
  ["/page.js", { type: "text/javascript", text: SCRIPT }],
  ["/healthz", { type: "text/plain", text: "ok\n" }],
]);
