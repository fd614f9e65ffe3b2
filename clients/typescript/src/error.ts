// The one error that the library throws, whether it comes from the daemon or the connection.
import { ERROR_CODES, type Error as WireError } from "./protocol.js";

export type ErrorKind = keyof typeof ERROR_CODES;

/** What the daemon says of an error beside its message. */
export interface ErrorData {
  /** The message without its advice for a command line. */
  plain?: string;
  /** A stored key would mend it. */
  needsKey?: boolean;
  /** The files of a `clash`. */
  files?: string[];
}

interface Options {
  code?: number;
  cause?: unknown;
  data?: ErrorData;
}

export class AgentdError extends Error {
  override readonly name = "AgentdError";
  /** The JSON-RPC code. */
  readonly code: number;
  /** A later daemon may send kinds that this type does not list. */
  readonly kind: ErrorKind;
  readonly data: ErrorData;

  constructor(kind: ErrorKind, message: string, options?: Options) {
    super(message, options);
    this.kind = kind;
    this.code = options?.code ?? ERROR_CODES[kind];
    this.data = options?.data ?? {};
  }
}

export function fromWire({ code, message, data }: WireError): AgentdError {
  const { kind, ...rest } = (data ?? {}) as ErrorData & { kind?: ErrorKind };
  return new AgentdError(kind ?? "failed", message, { code, data: rest });
}

export function toWire({ code, message, kind }: AgentdError): WireError {
  return { code, message, data: { kind } };
}

/** Whatever was thrown, as an error of `kind` unless it has one already. */
export function asError(thrown: unknown, kind: ErrorKind): AgentdError {
  if (thrown instanceof AgentdError) return thrown;
  const message = thrown instanceof Error ? thrown.message : String(thrown);
  return new AgentdError(kind, message, { cause: thrown });
}
