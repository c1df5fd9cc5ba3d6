#!/usr/bin/env node
// This only picks an app, which parses its own flags. It imports nothing before that, so that an old Node gets a plain answer.
const COMMANDS = new Map<string, { about: string; start: () => Promise<unknown> }>([
  ["demo", { about: "See it run, on real control planes of its own", start: () => import("@kubeloom/demo/main") }],
  ["fleet-search", { about: "Live search across clusters", start: () => import("@kubeloom/fleet-search/main") }],
  ["crd-watch", { about: "Watch every custom resource in a cluster", start: () => import("@kubeloom/crd-watch/main") }],
  ["work-agent", { about: "Apply ManifestWorks to a cluster", start: () => import("@kubeloom/work-agent/main") }],
  ["work-source", { about: "Send ManifestWorks through a broker", start: () => import("@kubeloom/work-source/main") }],
  [
    "workspace-controller",
    { about: "Reconcile in every kcp workspace", start: () => import("@kubeloom/workspace-controller/main") },
  ],
]);

function fail(message: string): void {
  console.error(`kubeloom: ${message}`);
  process.exitCode = 1;
}

// The name is taken out of argv, so that the app finds its arguments where it would if it were run by itself.
const [name = "--help"] = process.argv.splice(2, 1);
const command = COMMANDS.get(name);
const [major = 0, minor = 0] = process.versions.node.split(".").map(Number);

if (name === "--help" || name === "-h") {
  const lines = [...COMMANDS].map(([each, { about }]) => `  ${each.padEnd(22)}${about}`);
  console.log(`Usage: kubeloom <command> [options]\n\n${lines.join("\n")}\n\nEach command has its own --help.`);
} else if (!command) {
  fail(`There is no command "${name}". See --help.`);
} else if (major < 22 || (major === 22 && minor < 19)) {
  fail(`Node 22.19 or newer is needed, and this is ${process.versions.node}.`);
} else {
  await command.start();
}
