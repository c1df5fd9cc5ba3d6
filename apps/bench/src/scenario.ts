export interface BenchOptions {
  /** How often each measurement is made. The median is reported. */
  readonly runs: number;
  /** Multiplies the scenario's sizes. Published figures use 1. */
  readonly scale: number;
  readonly seed: number;
  /** Shell commands by name, from `--peer name=command`. */
  readonly peers: ReadonlyMap<string, string>;
  /** A cluster that holds the scenario's objects already, for the scenarios that take one. */
  readonly kubeconfig: string | undefined;
  readonly signal: AbortSignal;
}

export interface Scenario {
  run(options: BenchOptions): Promise<void>;
  /** Runs in a process of its own, through `inWorker`. Its input and result travel as JSON. */
  worker?(input: never): Promise<unknown>;
}

/** A count at a scale. It is whole, and at least 1, so that a scenario that counts up to it gets there. */
export function scaled(count: number, scale: number): number {
  return Math.max(1, Math.round(count * scale));
}
