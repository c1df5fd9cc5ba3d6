export const STYLE = `
:root {
  color-scheme: light dark;
  --page: light-dark(#fff, #14171c); --side: light-dark(#f5f6f8, #1b1f26); --line: light-dark(#e1e4e9, #2d333d);
  --text: light-dark(#1b2230, #e4e7ec); --soft: light-dark(#5f6b7c, #98a2b3); --accent: light-dark(#2456d6, #86a9ff);
  --picked: light-dark(#e9effe, #232e47); --good: light-dark(#15803d, #4ade80); --warn: light-dark(#a15c07, #fbbf24);
  --bad: light-dark(#c02626, #f87171);
}
* { box-sizing: border-box; }
[hidden] { display: none !important; }
body { margin: 0; height: 100vh; display: flex; background: var(--page); color: var(--text); font: 14px/1.45 Inter, system-ui, sans-serif; }
input, select, button { font: inherit; color: inherit; background: var(--page); border: 1px solid var(--line); border-radius: 6px; padding: 7px 10px; min-width: 0; }
button { cursor: pointer; }
button:disabled { opacity: .45; cursor: default; }
:focus-visible { outline: 2px solid var(--accent); outline-offset: -1px; }
nav { flex: none; width: 230px; padding: 18px 14px; overflow: auto; background: var(--side); border-right: 1px solid var(--line); }
h1 { margin: 2px 0 22px; font-size: 18px; }
nav h2, th { font-size: 11px; font-weight: 600; letter-spacing: .05em; text-transform: uppercase; color: var(--soft); }
ul { margin: 0; padding: 0; list-style: none; }
li { margin-bottom: 8px; padding: 9px 11px; background: var(--page); border: 1px solid var(--line); border-radius: 8px; overflow-wrap: anywhere; }
li div { display: flex; justify-content: space-between; gap: 8px; }
li small { display: block; color: var(--soft); }
li div span { flex: none; font-size: 12px; }
.live::before, .stale::before, .syncing::before, .failed::before { content: ""; display: inline-block; width: 7px; height: 7px; margin: 0 5px 1px 0; border-radius: 50%; background: currentColor; }
.live { color: var(--good); } .stale, .syncing { color: var(--warn); } .failed { color: var(--bad); }
main { flex: 3; min-width: 0; display: flex; flex-direction: column; }
form { display: flex; flex-wrap: wrap; gap: 8px; padding: 14px 16px; }
[name=q], [name=token] { flex: 1 1 220px; } [name=namespace] { width: 160px; } select { max-width: 150px; }
#notice { margin: 0 16px 10px; padding: 8px 12px; border-radius: 6px; color: var(--warn); background: color-mix(in srgb, var(--warn) 10%, transparent); white-space: pre-line; overflow-wrap: anywhere; }
#results { flex: 1; overflow: auto; }
table { width: 100%; border-collapse: collapse; }
th { position: sticky; top: 0; background: var(--page); text-align: left; }
th, td { padding: 7px 10px; border-bottom: 1px solid var(--line); white-space: nowrap; max-width: 340px; overflow: hidden; text-overflow: ellipsis; }
th:first-child, td:first-child { padding-left: 16px; }
td button { padding: 0; border: 0; background: none; color: var(--accent); font-weight: 500; }
tbody tr { cursor: pointer; } tbody tr:hover { background: var(--side); } tbody tr.picked { background: var(--picked); }
tr.behind td:nth-child(4) { color: var(--warn); } td:nth-child(2), td:last-child { color: var(--soft); }
footer { display: flex; align-items: center; gap: 8px; padding: 8px 16px; border-top: 1px solid var(--line); }
#count { flex: 1; color: var(--soft); }
aside { flex: 1.7; min-width: 0; display: flex; flex-direction: column; background: var(--side); border-left: 1px solid var(--line); }
aside header { display: flex; align-items: center; justify-content: space-between; gap: 8px; padding: 14px 16px; border-bottom: 1px solid var(--line); }
aside h2 { margin: 0; font-size: 14px; overflow-wrap: anywhere; }
pre { flex: 1; margin: 0; padding: 14px 16px; overflow: auto; font: 12px/1.55 ui-monospace, Menlo, Consolas, "DejaVu Sans Mono", monospace; }
@media (max-width: 900px) {
  body { flex-direction: column; } main { min-height: 0; }
  nav { width: auto; max-height: 28vh; border-right: 0; } h1 { margin-bottom: 8px; }
  aside { position: fixed; inset: 0; }
}
`;
