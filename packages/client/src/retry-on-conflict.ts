import { sleep } from "./abort.ts";
import { hasCode } from "./errors.ts";

/** Repeats a read-modify-write while it loses to other writers. `attempt` must read afresh each time. */
export async function retryOnConflict<T>(
  attempt: () => Promise<T>,
  { attempts = 12, signal }: { attempts?: number; signal?: AbortSignal | undefined } = {},
): Promise<T> {
  for (let made = 1; ; made++) {
    try {
      return await attempt();
    } catch (error) {
      if (made >= attempts || !hasCode(error, "CONFLICT")) throw error;
      await sleep(Math.random() * Math.min(5 * 2 ** made, 1000), signal);
    }
  }
}
