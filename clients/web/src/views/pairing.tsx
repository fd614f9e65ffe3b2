// What an unpaired device sees in place of the page. An app on an iPhone's home screen shares no
// storage with the browser that scanned the QR code, so the code can be typed too.
import { useState } from "preact/hooks";
import { Button, Problem, Prose } from "../parts/controls";
import { pair, pairing } from "../state/device";

export function PairingView() {
  const [code, setCode] = useState("");
  const [isPending, setPending] = useState(false);
  const submit = async () => {
    setPending(true);
    const problem = await pair(code);
    if (!problem) return location.reload();
    pairing.value = { problem };
    setPending(false);
  };
  const onSubmit = (event: Event) => {
    event.preventDefault();
    if (!isPending) void submit();
  };
  return (
    <form class="blank pairing" onSubmit={onSubmit}>
      <h1>Pair this device</h1>
      <p>
        <Prose text="Run `agentctl web pair` where the daemon runs. Scan its QR code, or type its code here." />
      </p>
      <input
        aria-label="Pairing code"
        placeholder="XXXX-XXXX-XXXX-XXXX"
        autocomplete="off"
        autocapitalize="characters"
        spellcheck={false}
        required
        value={code}
        onInput={(event) => setCode(event.currentTarget.value)}
      />
      <Problem>{pairing.value?.problem}</Problem>
      <Button type="submit" class="primary" isLocal disabled={isPending}>
        Pair
      </Button>
    </form>
  );
}
