// Tokens and cost over the last days: a chart by day, and tables by model and by project.
import type { ReportRow } from "agentd-client";
import { useEffect, useState } from "preact/hooks";
import { Figures, Problem, Prose, Segments } from "../parts/controls";
import { useFetched } from "../parts/loading";
import { call } from "../state/connection";
import { known } from "../state/sessions";
import { cost, dollars, exact, folderName, percent, short } from "../text/format";
import { BackLink } from "./back";

type Measure = "cost" | "tokens";

const REFRESH_MS = 30_000;

const costOf = (row: ReportRow) => cost(row.knownCost ?? 0, row.cost === null);
const tokensOf = (row: ReportRow) =>
  (row.input ?? 0) + (row.output ?? 0) + (row.cacheRead ?? 0) + (row.cacheWrite ?? 0);

export function UsageView() {
  const [span, setSpan] = useState(30);
  const [chosen, setChosen] = useState<Measure | undefined>(undefined);
  const { value, problem } = useFetched(async () => {
    const days = lastDays(span);
    const { timeZone } = Intl.DateTimeFormat().resolvedOptions();
    const by = (dimension: "day" | "model" | "project") =>
      call("usage/report", { by: [dimension], since: days[0], timeZone });
    const [daily, models, projects] = await Promise.all([by("day"), by("model"), by("project")]);
    return { ...daily, days, models: models.rows, projects: projects.rows };
  }, [span, useSpending()]);
  const measure = chosen ?? (value?.total.knownCost ? "cost" : "tokens");
  return (
    <>
      <header class="bar">
        <BackLink />
        <div class="identity">
          <h1>Usage</h1>
        </div>
        <Segments
          label="Period"
          options={[7, 30, 90].map((days) => [days, `${days} days`])}
          value={span}
          onChange={setSpan}
        />
      </header>
      <div class="usage">
        <Problem>{problem}</Problem>
        {value && (
          <div>
            <Figures
              figures={{
                Cost: costOf(value.total),
                "Cache hit rate": percent(value.total.cacheHitRate ?? 0),
                Tokens: short(tokensOf(value.total)),
                Requests: exact(value.total.requests ?? 0),
              }}
            />
            <header>
              <h2>By day</h2>
              <Segments<Measure>
                label="Measure"
                options={[
                  ["cost", "Cost"],
                  ["tokens", "Tokens"],
                ]}
                value={measure}
                onChange={setChosen}
              />
            </header>
            <Chart days={value.days} rows={value.rows} measure={measure} />
            <Table title="Model" rows={value.models} name={({ model }) => model ?? ""} />
            <Table
              title="Project"
              rows={value.projects}
              name={({ project }) => folderName(project ?? "")}
            />
            {value.warnings.map((warning) => (
              <p class="warn">
                <Prose text={warning} />
              </p>
            ))}
          </div>
        )}
      </div>
    </>
  );
}

/** Changes when more may have been spent: as a session starts or stops, and now and then. */
function useSpending(): string {
  const [ticks, setTicks] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => {
      if (!document.hidden) setTicks((count) => count + 1);
    }, REFRESH_MS);
    return () => clearInterval(timer);
  }, []);
  const sessions = [...known.value.values()].map(({ status, modified }) => `${status} ${modified}`);
  return [ticks, ...sessions].join();
}

function Chart({ days, rows, measure }: { days: string[]; rows: ReportRow[]; measure: Measure }) {
  const [pointed, setPointed] = useState<string | undefined>(undefined);
  const amount = (row: ReportRow) => (measure === "cost" ? (row.knownCost ?? 0) : tokensOf(row));
  const top = roundUp(Math.max(...rows.map(amount), measure === "cost" ? 0.02 : 2));
  const rowOf = (day: string) => rows.find((row) => row.day === day);
  const describe = (day: string, row = rowOf(day)) =>
    `${dayName(day)}: ${row ? `cost ${costOf(row)}, ${short(tokensOf(row))} tokens, ${percent(row.cacheHitRate ?? 0)} cached` : "nothing"}`;
  const isUnknown = (row?: ReportRow) => measure === "cost" && row?.cost === null;
  return (
    <figure class="chart">
      <div class="scale" aria-hidden="true">
        {[top, top / 2, 0].map((tick) => (
          <span>{measure === "cost" ? dollars(tick) : short(tick)}</span>
        ))}
      </div>
      <div class="bars" onPointerLeave={() => setPointed(undefined)}>
        {days.map((day) => {
          const row = rowOf(day);
          const point = () => setPointed(day);
          return (
            <div
              role="img"
              aria-label={describe(day)}
              tabIndex={row && 0}
              onPointerEnter={point}
              onFocus={point}
            >
              {isUnknown(row) && <span class="unknown" />}
              {row && amount(row) > 0 && (
                <span style={{ height: `${(100 * amount(row)) / top}%` }} />
              )}
            </div>
          );
        })}
      </div>
      <div class="days" aria-hidden="true">
        {[0, days.length >> 1, days.length - 1].map((index) => (
          <span>{dayName(days[index] ?? "")}</span>
        ))}
      </div>
      <figcaption>
        <span>{describe(pointed ?? days.at(-1) ?? "")}</span>
        {rows.some(isUnknown) && (
          <span>
            <span class="swatch unknown" /> price unknown
          </span>
        )}
      </figcaption>
    </figure>
  );
}

function Table({
  title,
  rows,
  name,
}: {
  title: string;
  rows: ReportRow[];
  name: (row: ReportRow) => string;
}) {
  if (rows.length === 0) return null;
  return (
    <table aria-label={`By ${title.toLowerCase()}`}>
      <thead>
        <tr>
          {[title, "Tokens", "Cached", "Cost"].map((heading) => (
            <th scope="col">{heading}</th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows
          .toSorted((a, b) => tokensOf(b) - tokensOf(a))
          .map((row) => (
            <tr>
              <td title={row.project ?? undefined}>{name(row)}</td>
              <td>{short(tokensOf(row))}</td>
              <td>{percent(row.cacheHitRate ?? 0)}</td>
              <td>{costOf(row)}</td>
            </tr>
          ))}
      </tbody>
    </table>
  );
}

function lastDays(count: number): string[] {
  const now = new Date();
  const day = (back: number) =>
    new Date(Date.UTC(now.getFullYear(), now.getMonth(), now.getDate() - back));
  return Array.from({ length: count }, (_, index) =>
    day(count - 1 - index)
      .toISOString()
      .slice(0, 10),
  );
}

function dayName(day: string): string {
  return new Date(day).toLocaleDateString("en", {
    month: "short",
    day: "numeric",
    timeZone: "UTC",
  });
}

/** To a number whose half is round too. */
function roundUp(amount: number): number {
  const unit = 10 ** Math.floor(Math.log10(amount));
  return unit * ([1, 2, 4, 6, 8].find((step) => step * unit >= amount) ?? 10);
}
