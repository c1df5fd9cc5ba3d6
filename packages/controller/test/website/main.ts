import { connect } from "@kubeloom/client";
import { runOperator } from "@kubeloom/controller";
import { websiteController } from "./controller.ts";

await runOperator({
  controllers: [websiteController(await connect(), new Set())],
  leaderElection: { name: "website-operator" },
  port: process.env.PORT ? Number(process.env.PORT) : undefined,
  host: process.env.HOST,
});
