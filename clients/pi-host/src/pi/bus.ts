// `pi.events`, over which the extensions of a session talk to each other.
import type { Host } from "../host";
import type { Member } from "../member";

type Listener = (data: unknown) => unknown;

export class Bus {
  readonly #host: Host;
  readonly #subscriptions = new Set<{ member: Member; channel: string; listener: Listener }>();

  constructor(host: Host) {
    this.#host = host;
  }

  viewFor(member: Member): object {
    return {
      emit: (channel: string, data: unknown) => this.#emit(channel, data),
      on: (channel: string, listener: Listener) => {
        const subscription = { member, channel, listener };
        this.#subscriptions.add(subscription);
        return () => void this.#subscriptions.delete(subscription);
      },
    };
  }

  #emit(channel: string, data: unknown): void {
    for (const { member, channel: own, listener } of [...this.#subscriptions]) {
      if (own !== channel || member.error !== undefined) continue;
      new Promise((resolve) => resolve(listener(data))).catch((error) =>
        this.#host.reports.fault(member, channel, error),
      );
    }
  }
}
