// What the browser tests, and `bench/web.py`, run in the page to read it as a user would.

const PATIENCE = 60_000;

const frame = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));

/** @param {string} selector */
const visible = (selector) =>
  /** @type {HTMLElement[]} */ ([...document.querySelectorAll(selector)]).filter((it) =>
    it.checkVisibility(),
  );

/**
 * A row's text by column, and under `KEY.exact` the number or the whole name that hovering shows.
 * @param {HTMLElement} row
 */
function read(row) {
  /** @type {Record<string, unknown>} */
  const values = { selected: row.ariaSelected === "true", depth: Number(row.ariaLevel ?? 1) - 1 };
  values.heat = Number(row.style.getPropertyValue("--heat"));
  for (const cell of /** @type {NodeListOf<HTMLElement>} */ (row.querySelectorAll(".cell"))) {
    const exact = cell.title ? Number.parseFloat(cell.title.replaceAll(",", "")) : null;
    values[`${cell.dataset.key}`] = cell.textContent;
    values[`${cell.dataset.key}.exact`] = exact ?? cell.querySelector("[title]")?.getAttribute("title");
  }
  return values;
}

const helpers = {
  async settle() {
    const start = performance.now();
    do {
      await frame();
      if (performance.now() - start > PATIENCE)
        throw new Error(`still busy: ${document.body.textContent.slice(0, 500)}`);
    } while (document.body?.ariaBusy !== "false");
  },

  /** @param {string} selector */
  texts: (selector) => visible(selector).map((element) => element.textContent),

  /** @param {string} selector */
  async rows(selector) {
    const [table] = visible(`${selector} .table`);
    const rows = [];
    for (let top = 0; top < table.scrollHeight; top += table.clientHeight) {
      table.scrollTop = top;
      await frame();
      await helpers.settle();
      for (const row of visible(`${selector} .rows .row`)) rows[Number(row.ariaRowIndex) - 1] = read(row);
    }
    table.scrollTop = 0;
    await frame();
    return rows;
  },

  /**
   * @param {string} selector
   * @param {string} text
   * @param {[number, number]} shares
   */
  locate(selector, text, [across, down]) {
    const all = visible(selector);
    const element =
      all.find((it) => it.textContent === text) ?? all.find((it) => it.textContent.includes(text));
    if (!element) throw new Error(`no ${selector} holds ${text}: ${helpers.texts(selector)}`);
    const { left, top, width, height } = element.getBoundingClientRect();
    return [left + across * width, top + down * height];
  },

  /**
   * @param {string} selector
   * @param {string} value
   */
  choose(selector, value) {
    const picker = /** @type {HTMLSelectElement} */ (visible(selector)[0]);
    picker.value = value;
    if (picker.value !== value) throw new Error(`${selector} does not offer ${value}`);
    picker.dispatchEvent(new Event("change"));
  },
};

Object.assign(globalThis, { helpers });
