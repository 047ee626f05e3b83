// The source or the instructions of the selected function, shaded by their values.

/** @import {ListingRow, Part} from "erprof/types.js" */
/** @import {Column} from "erprof/widgets/table.js" */
import { ask, metricOf, reworded } from "erprof/data/client.js";
import { button, fill, h, panel, spacer } from "erprof/dom.js";
import { subjectOf } from "erprof/screens/functions.js";
import { figureColumns, functionName } from "erprof/widgets/columns.js";
import { Table } from "erprof/widgets/table.js";

const LETTER_WIDTH = 7.3;
const COLUMNS_WIDTH = 420;
/** Rows that a long name makes longer than this are cut. */
const MOST_LETTERS = 110;

/** @param {ListingRow} row */
const size = ({ total = [0] }) => Math.max(total[0], total[2] ?? 0);

/** @param {ListingRow} row */
const letters = ({ kind, text }) => (kind === "source" ? text.length : Math.min(text.length, MOST_LETTERS));

/**
 * @param {boolean} hasAddresses
 * @returns {Column<ListingRow>[]}
 */
function textColumns(hasAddresses) {
  return [
    {
      key: "place",
      heading: hasAddresses ? "Address" : "Line",
      width: hasAddresses ? 88 : 60,
      kind: "number place",
      draw: ({ line, address }) => address ?? line?.toString(),
    },
    {
      key: "text",
      heading: "",
      kind: "code",
      draw: ({ text }) => h("span", { title: text.length > MOST_LETTERS ? text : "" }, text),
    },
  ];
}

/**
 * @param {"source" | "disassembly"} view
 * @returns {Part}
 */
export function listingScreen(view) {
  let most = 0;
  /** @type {number[]} The rows that have values, hottest first. */
  let ranked = [];
  /** @type {Table<ListingRow>} */
  const table = new Table({
    label: view,
    mark(/** @type {ListingRow} */ row, element) {
      element.classList.add(row.kind);
      element.style.setProperty("--heat", String(most > 0 ? Math.sqrt(size(row) / most) : 0));
    },
  });
  const next = button("Next hottest", () => {
    const index = ranked[(ranked.indexOf(table.cursor) + 1) % ranked.length];
    table.reveal(index, true);
    table.move(index, true);
  });
  const [title, file] = [h("h2"), h("span", "faint hint")];
  const inlining = h("span", "status", "Self includes inlined calls");
  const caution = h("p", "caution");
  return {
    element: panel(`listing of-${view}`, [title, file, spacer(), inlining, next], caution, table.element),
    async update(state) {
      const id = await subjectOf(state);
      const absent = (/** @type {Error} */ { message }) => ({ title: [], warnings: [], rows: [], message });
      const answer = await ask(state, { view, id }).catch(absent);
      const { rows } = answer;
      const isNew = rows !== table.rows;
      ranked = [...rows.keys()]
        .filter((index) => size(rows[index]) > 0)
        .sort((a, b) => size(rows[b]) - size(rows[a]));
      most = ranked.length > 0 ? size(rows[ranked[0]]) : 0;
      next.disabled = ranked.length === 0;
      fill(title, functionName(id));
      file.textContent = answer.title[view === "source" ? 0 : 2]?.replace(/^.*?: /, "") ?? "";
      caution.textContent = caution.title = reworded(answer.warnings.join(". "));
      inlining.hidden = !rows.some(({ kind, text }) => kind === "note" && text.startsWith("<Inlined"));
      caution.hidden = answer.warnings.length === 0;
      file.title = answer.title.join("\n");
      const columns = [
        ...figureColumns("own", metricOf(state)),
        ...figureColumns("total", metricOf(state)),
        ...textColumns(view !== "source"),
      ];
      table.show(columns, rows, {
        cursor: isNew ? ranked[0] : table.cursor,
        empty: "message" in answer ? answer.message : undefined,
        width: COLUMNS_WIDTH + LETTER_WIDTH * rows.reduce((most, row) => Math.max(most, letters(row)), 0),
      });
      table.reveal(table.cursor, true);
    },
  };
}
