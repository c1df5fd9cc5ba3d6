import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { inParallel } from "@kubeloom/testing";
import { chromium, type Browser } from "playwright-core";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { CONFIG_MAP, scene, SERVICE_ACCOUNT, useServers } from "./fleet.ts";

const servers = useServers();
let browser: Browser;
beforeAll(async () => {
  const executablePath = process.env.PATH.split(delimiter)
    .map((directory) => join(directory, "chromium"))
    .find((path) => existsSync(path));
  if (!executablePath) throw new Error("These tests need `chromium` on PATH. On Debian: apt-get install chromium");
  browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
});
afterAll(() => browser?.close());

async function open(url) {
  const page = await browser.newPage({ ignoreHTTPSErrors: true });
  const trouble = [];
  page.on("pageerror", (error) => trouble.push(error.message));
  page.on("request", (request) => request.url().startsWith(url) || trouble.push(request.url()));
  onTestFinished(() => page.close());
  await page.goto(url);
  const rows = () =>
    page.$$eval("#rows tr", (all) => all.map(({ cells }) => `${cells[3].textContent}/${cells[0].textContent}`));
  return { page, rows, trouble };
}

/** Replaces a field's text by pressing keys, as a person does. */
async function type(page, label, text) {
  await page.getByLabel(label).click();
  await page.keyboard.press("ControlOrMeta+a");
  await page.keyboard.press("Backspace");
  await page.keyboard.type(text);
  expect(await page.getByLabel(label).inputValue()).toBe(text);
}

test("it filters, follows changes, shows YAML and health, and keeps object text as text", async () => {
  const { namespace, add, join, registry, start, configMaps } = await scene(servers);
  const proxy = await servers.member.proxy();
  const markup = "<img src=x onerror=alert(1)>";
  await Promise.all([
    add("web", { app: "shop" }, { data: { page: markup } }),
    add("db"),
    join("one"),
    join("two", proxy),
  ]);
  const roles = `/apis/rbac.authorization.k8s.io/v1/namespaces/${namespace}/roles`;
  await servers.member.request("POST", roles, { metadata: { name: markup } });
  const kinds = [CONFIG_MAP, { apiVersion: "rbac.authorization.k8s.io/v1", kind: "Role" }];
  await registry("all", { resourceSelectors: kinds.map((type) => ({ ...type, namespace })) });
  const { page, rows, trouble } = await open((await start()).url);
  await expect.poll(rows).toEqual([`one/${markup}`, `two/${markup}`, "one/db", "two/db", "one/web", "two/web"]);
  await page.getByRole("button", { name: markup }).first().click();
  await expect.poll(() => page.textContent("#yaml")).toContain(`name: ${markup}`);
  expect(await page.locator("img").count()).toBe(0);

  await page.getByLabel("Kind").selectOption("v1/ConfigMap");
  await page.getByLabel("Cluster", { exact: true }).selectOption("two");
  await expect.poll(rows).toEqual(["two/db", "two/web"]);
  await type(page, "Namespace", "elsewhere");
  await expect.poll(() => page.textContent("#count")).toBe("Nothing matches");
  await type(page, "Namespace", namespace);
  await type(page, "Search", "app=shop");
  await expect.poll(rows).toEqual(["two/web"]);
  await type(page, "Search", "app in (");
  await expect.poll(() => page.textContent("#notice")).toContain("label selector");
  await type(page, "Search", "we");
  await page.reload();
  await page.getByRole("button", { name: "web" }).click();
  await add("web-2");
  await servers.member.request("PATCH", `${configMaps}/web`, { data: { page: "changed" } });
  await expect.poll(rows).toEqual(["two/web", "two/web-2"]);
  await expect.poll(() => page.textContent("#yaml")).toContain("page: changed");
  await page.keyboard.press("Escape");
  await expect.poll(() => page.isHidden("#yaml")).toBe(true);

  const states = () => page.locator("#clusters span").allTextContents();
  proxy.refuse();
  await expect.poll(states).toEqual(["live", "stale"]);
  await expect.poll(() => page.textContent("#notice")).toBe("Results are stale for two.");
  proxy.heal();
  await expect.poll(states).toEqual(["live", "live"]);
  await expect.poll(() => page.isHidden("#notice")).toBe(true);
  expect(trouble).toEqual([]);
});

test("over TLS it asks for a token, and then turns pages", async () => {
  const { namespace, join, registry, start } = await scene(servers);
  const accounts = `/api/v1/namespaces/${namespace}/serviceaccounts`;
  await inParallel(Array(101).keys(), (at) =>
    servers.member.request("POST", accounts, { metadata: { name: `a${100 + at}` } }),
  );
  await Promise.all([join("one"), registry("all", { resourceSelectors: [{ ...SERVICE_ACCOUNT, namespace }] })]);
  const { page, rows, trouble } = await open(
    (await start({ tls: await servers.hub.authority.issue({ name: "search" }) })).url,
  );
  await type(page, "Token", servers.hub.token);
  await page.getByRole("button", { name: "Sign in" }).click();
  await expect.poll(rows).toHaveLength(100);
  await page.getByRole("button", { name: "Next" }).click();
  await expect.poll(rows).toEqual(["one/a200"]);
  await page.getByRole("button", { name: "Previous" }).click();
  await expect.poll(rows).toHaveLength(100);
  expect(trouble).toEqual([]);
});
