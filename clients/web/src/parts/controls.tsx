// Small controls that several views share.
import type { Image, Status } from "agentd-client";
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { Button, type ButtonProps } from "./button";
import { Icon, type IconName } from "./icon";
import { Prose } from "./prose";

export { Button, Prose };

/** An image of any other type, such as SVG, is not drawn. */
export const IMAGE_TYPES = ["image/png", "image/jpeg", "image/gif", "image/webp", "image/bmp"];

/** With a keyboard on the screen, the focus in a text field costs half the page. */
export const touch = matchMedia("(pointer: coarse)");

interface IconButtonProps extends ButtonProps {
  icon: IconName;
  label: string;
}

export function IconButton({ icon, label, ...props }: IconButtonProps) {
  return (
    <Button class="quiet square" aria-label={label} title={label} {...props}>
      <Icon name={icon} />
    </Button>
  );
}

export function CopyButton({ text }: { text: string }) {
  const [isCopied, setCopied] = useState(false);
  const copy = async () => {
    await navigator.clipboard.writeText(text);
    setCopied(true);
    setTimeout(() => setCopied(false), 1500);
  };
  return (
    <IconButton
      icon={isCopied ? "check" : "copy"}
      label={isCopied ? "Copied" : "Copy"}
      isLocal
      onClick={copy}
    />
  );
}

export function StatusDot({ status }: { status: Status }) {
  return <span class={`dot ${status}`} role="img" aria-label={status} title={status} />;
}

export function Picture({ image: { mimeType, data } }: { image: Image }) {
  if (!IMAGE_TYPES.includes(mimeType)) return <span class="dim">[{mimeType}]</span>;
  return <img class="picture" alt="Attached image" src={`data:${mimeType};base64,${data}`} />;
}

interface SegmentsProps<T> {
  label: string;
  options: [T, string][];
  value: T;
  onChange: (value: T) => void;
}

export function Segments<T>({ label, options, value, onChange }: SegmentsProps<T>) {
  return (
    <div class="segments" role="group" aria-label={label}>
      {options.map(([option, text]) => (
        <button type="button" aria-pressed={option === value} onClick={() => onChange(option)}>
          {text}
        </button>
      ))}
    </div>
  );
}

export function Figures({ figures }: { figures: Record<string, string> }) {
  return (
    <dl class="figures">
      {Object.entries(figures).map(([name, value]) => (
        <div>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

export function Problem({ children }: { children: ComponentChildren }) {
  return children ? (
    <p class="problem" role="alert">
      {typeof children === "string" ? <Prose text={children} /> : children}
    </p>
  ) : null;
}
