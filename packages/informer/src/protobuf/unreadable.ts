import { KubeError } from "@kubeloom/client";

/** The bytes hold something that the tables do not describe. Nothing is dropped for that: JSON takes over. */
export class Unreadable extends KubeError {
  constructor(what: string) {
    super("BAD_RESPONSE", `The server's protobuf has ${what}.`);
  }
}
