// The top of the page: what is shown, the metric, the search, and the tabs of the screens.

/** @import {Part} from "erprof/types.js" */
import { about, metricOf, modeOf, stackedMetricOf } from "erprof/data/client.js";
import { h, spacer } from "erprof/dom.js";
import { showHelp } from "erprof/frame/keys.js";
import { themeButton } from "erprof/frame/theme.js";
import { SCREENS, screenOf } from "erprof/screens/all.js";
import { current, go, link } from "erprof/state.js";

function metricPicker() {
  const picker = h("select", { id: "metric", ariaLabel: "Metric", title: "Metric (M)" });
  const groups = Map.groupBy(about.metrics, ({ group }) => group);
  for (const [label, metrics] of groups) {
    const options = metrics.map(({ name, title }) => h("option", { value: name }, title));
    picker.append(...(groups.size > 1 ? [h("optgroup", { label }, ...options)] : options));
  }
  picker.onchange = () => go({ metric: picker.value });
  return picker;
}

function modePicker() {
  const option = (/** @type {string} */ mode) =>
    h("option", { value: mode }, `${mode[0].toUpperCase()}${mode.slice(1)} view`);
  const picker = h("select", { id: "mode", ariaLabel: "Java view mode" }, ...about.modes.map(option));
  picker.onchange = () => go({ mode: picker.value, zoom: [] });
  return picker;
}

function searchBox() {
  const box = h("input", {
    id: "search",
    type: "search",
    placeholder: "Search functions",
    spellcheck: false,
  });
  box.ariaLabel = box.placeholder;
  box.oninput = () => go({ search: box.value }, current().search !== "");
  return box;
}

/** @returns {Part} */
export function header() {
  const [metric, mode, search] = [metricPicker(), modePicker(), searchBox()];
  const subject = about.inputs.join(about.isComparing ? " → " : " + ");
  const logo = h("img", { src: document.querySelector("link")?.href, alt: "" });
  const tabs = SCREENS.map(({ title }, index) => h("a", { title: `${title} (${(index + 1) % 10})` }, title));
  const standIn = h("span", "faint stand-in");
  const tools = h(
    "div",
    "tools",
    standIn,
    about.modes.length > 0 && mode,
    metric,
    h("label", "search", search),
  );
  const help = h("button", { className: "button round", title: "Keys (?)", onclick: showHelp }, "?");
  const brand = h("span", "brand", logo, "erprof");
  const title = h("h1", { title: subject }, subject);
  const element = h(
    "header",
    "top",
    h("div", "bar", brand, title, spacer(), tools, themeButton(), help),
    h("nav", { className: "tabs", ariaLabel: "Screens" }, ...tabs),
  );
  return {
    element,
    update(state) {
      const screen = screenOf(state);
      document.title = `${subject} · ${screen.title} · erprof`;
      SCREENS.forEach(({ name }, index) => {
        tabs[index].href = link({ screen: name });
        tabs[index].ariaCurrent = name === screen.name ? "page" : null;
      });
      tools.hidden = !screen.showsProfile;
      search.disabled = screen.ignoresSearch ?? false;
      metric.value = metricOf(state)?.name;
      standIn.hidden = !metricOf(state)?.divisor;
      if (!standIn.hidden)
        standIn.textContent = `Graphs, trees and lanes show ${stackedMetricOf(state).title}`;
      mode.value = modeOf(state) ?? "";
      if (search.value !== state.search) search.value = state.search;
    },
  };
}
