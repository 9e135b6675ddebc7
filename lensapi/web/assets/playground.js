// The playground: variants of one model call, each edited, run and saved by itself.

import { all, on, one, Refusal } from "./dom.js";
import { request } from "./parts.js";

/** @typedef {{type: string, text?: string, id?: string, name?: string, modality?: string, url?: string}} Part */
/** @typedef {{role?: string, parts?: Part[], placeholder?: string}} Message */
/** @typedef {{turnId?: string, prompt?: string, settings: Record<string, any>, messages: Message[]}} Variant */

const [placeholderRole, mostVariants] = ["(placeholder)", 6];
const list = /** @type {HTMLElement} */ (one("#variants"));

/** @param {ParentNode} root @param {string} selector */
const inside = (root, selector) => /** @type {HTMLInputElement} */ (one(selector, root));

/** @param {string} id */
const stamp = (id) => /** @type {HTMLElement} */ (/** @type {HTMLTemplateElement} */ (one(`template#${id}`)).content.firstElementChild?.cloneNode(true));

/** @template {keyof HTMLElementTagNameMap} T @param {T} tag @param {object} properties @param {...(Node | string)} children */
function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return /** @type {HTMLElementTagNameMap[T]} */ (element);
}

/** @param {Part} part */
const titleOf = (part) => ({ tool_call: `Calls ${part.name}`, tool_call_response: `Result of ${part.name || "a tool"}`, reasoning: "Reasoning" })[part.type] ?? "";

/** @type {Record<string, string>} The values of variables, which all variants share. */
const variables = Object.create(null);

/** One variant's card. Its messages are changed only as they are typed in, so that the others are sent exactly as they were recorded. */
class Card {
  /** @param {Variant} variant */
  constructor(variant) {
    this.variant = variant;
    this.element = stamp("variant");
    /** @type {AbortController | null} */
    this.running = null;
    /** @type {Part[]} */
    this.reply = [];
    for (const field of this.settingFields()) {
      const value = variant.settings[field.name];
      field.value = typeof value === "object" ? JSON.stringify(value, null, 2) : (value ?? "");
    }
    this.showMessages();
    for (const type of ["input", "change"]) this.element.addEventListener(type, () => refresh());
    this.when("[data-add-message]", () => this.add({ role: variant.messages.at(-1)?.role === "user" ? "assistant" : "user", parts: [{ type: "text", text: "" }] }));
    this.when("[data-continue]", () => this.continue());
    this.when("[data-run]", () => this.run());
    this.when("[data-stop]", () => this.running?.abort());
    this.when("[data-remove-variant]", () => {
      this.running?.abort();
      cards.splice(cards.indexOf(this), 1);
      this.element.remove();
      refresh();
    });
    for (const form of all("[data-save]", this.element)) {
      form.addEventListener("submit", (event) => (event.preventDefault(), this.save(form)));
    }
  }

  /** @param {string} selector */
  find = (selector) => inside(this.element, selector);

  /** @param {string} selector @param {() => unknown} act */
  when = (selector, act) => this.find(selector).addEventListener("click", act);

  settingFields = () => /** @type {HTMLInputElement[]} */ (all("[name=model], .settings [name]", this.element));

  /** The variant as it is now. */
  read() {
    /** @type {Record<string, any>} */
    const settings = {};
    for (const field of this.settingFields()) {
      const text = field.value.trim();
      if (text === "") continue;
      try {
        settings[field.name] = field.matches("textarea, [inputmode]") ? JSON.parse(field.inputMode ? text.replace(/^\./, "0.") : text) : text;
      } catch {
        throw new Refusal(`“${field.labels?.[0].firstChild?.textContent?.trim()}” is not ${field.inputMode ? "a number" : "valid JSON"}.`, 0);
      }
    }
    return { ...this.variant, settings, variables };
  }

  showMessages() {
    this.find("[data-messages]").replaceChildren(...this.variant.messages.map((message) => this.rowOf(message)));
  }

  /** @param {Message} message */
  rowOf(message) {
    const row = stamp("message");
    const select = /** @type {HTMLSelectElement} */ (one("select", row));
    const role = message.role ?? placeholderRole;
    if (!Array.from(select.options).some((option) => option.value === role)) select.add(new Option(role));
    select.value = role;
    select.addEventListener("change", () => {
      const text = message.placeholder ?? message.parts?.map((part) => part.text).join("\n");
      const [placeholder, parts] = select.value === placeholderRole ? [text?.match(/^\w+$/) ? text : "history"] : [undefined, message.parts ?? [{ type: "text", text }]];
      Object.assign(message, { role: parts && select.value, parts, placeholder });
      row.replaceWith(this.rowOf(message));
      refresh();
    });
    inside(row, "button").addEventListener("click", () => {
      this.variant.messages.splice(this.variant.messages.indexOf(message), 1);
      row.remove();
      refresh();
    });
    /** @param {string} title @param {string | undefined} value @param {(text: string) => void} change */
    const field = (title, value, change) => {
      const area = make("textarea", { className: title ? "grows plain" : "grows", value: value ?? "", ariaLabel: title || "Content", oninput: () => change(area.value) });
      return title ? make("label", { className: "field" }, title, area) : area;
    };
    const fields = message.parts?.map((part) =>
      part.url ? make("p", { className: "absence" }, `The recorded ${part.modality ?? "file"} is sent again.`) : field(titleOf(part), part.text, (text) => (part.text = text)));
    inside(row, "[data-parts]").append(...(fields ?? [field("Its name", message.placeholder, (text) => (message.placeholder = text.trim()))]));
    return row;
  }

  /** @param {...Message} messages */
  add(...messages) {
    this.variant.messages.push(...messages);
    this.find("[data-messages]").append(...messages.map((message) => this.rowOf(message)));
    all("[data-messages] textarea", this.element).at(-1)?.focus();
    refresh();
  }

  /** Goes on from the reply: with a result for each tool that it called, or else with the user. */
  continue() {
    const parts = this.reply.filter((part) => part.type !== "reasoning");
    const results = parts.filter((part) => part.type === "tool_call").map(({ id, name }) => ({ role: "tool", parts: [{ type: "tool_call_response", id, name, text: "" }] }));
    this.add({ role: "assistant", parts }, ...(results.length > 0 ? results : [{ role: "user", parts: [{ type: "text", text: "" }] }]));
    this.clear();
  }

  clear() {
    this.reply = [];
    this.find("[data-reply]").replaceChildren();
    this.find("[data-result]").hidden = this.find("[data-notice]").hidden = true;
  }

  /** @param {"good" | "bad"} tone @param {string} text @param {string} link */
  tell(tone, text, link = "") {
    const notice = Object.assign(this.find("[data-notice]"), { hidden: false, className: `notice ${tone}` });
    inside(notice, "span").textContent = text;
    Object.assign(inside(notice, "a"), { href: link, hidden: !link, textContent: "Open it" });
  }

  /** @param {number} index @param {Part} part */
  showMore(index, part) {
    const shown = this.find("[data-reply]");
    if (!shown.children[index]) {
      const title = titleOf(part) && make("p", { className: "overline" }, titleOf(part));
      shown.append(make("div", { className: part.type === "reasoning" ? "muted" : "" }, title, make("div", { className: part.type === "tool_call" ? "plain" : "sent" })));
    }
    shown.children[index].lastElementChild?.append(part.text ?? "");
  }

  async run() {
    this.running?.abort();
    const running = (this.running = new AbortController());
    this.clear();
    this.showRunning();
    try {
      let ended = false;
      for await (const [event, data] of eventsOf(await post("", this.read(), running.signal))) {
        if ((ended = event === "result")) this.showResult(data);
        else this.showMore(data.index, data);
      }
      if (!ended) throw new Error("the stream has no end");
    } catch (error) {
      if (this.running !== running) return;
      this.tell("bad", running.signal.aborted ? "Stopped." : error instanceof Refusal ? error.message : "The connection broke before the reply had ended.");
    }
    this.running = null;
    this.showRunning();
  }

  showRunning() {
    this.find("[data-stop]").hidden = !(this.find("[data-run]").hidden = this.running !== null);
    this.element.classList.toggle("running", this.running !== null);
  }

  /** @param {Record<string, any>} result */
  showResult(result) {
    if (result.error) this.tell("bad", `${result.error[0].toUpperCase()}${result.error.slice(1)}`);
    if (!result.turnId) return;
    if ((this.reply = result.parts ?? []).length > 0) this.find("[data-reply]").replaceChildren();
    this.reply.forEach((part, index) => this.showMore(index, part));
    /** @param {number} ms */
    const time = (ms) => (ms < 1000 ? `${ms} ms` : `${(ms / 1000).toFixed(1)} s`);
    this.find("[data-figures]").textContent = [
      result.model, time(result.durationMs), result.firstTokenMs !== undefined && `first token ${time(result.firstTokenMs)}`,
      result.inputTokens && `${result.inputTokens.toLocaleString("en")} in, ${(result.outputTokens ?? 0).toLocaleString("en")} out`,
      `$${result.costUsd.toLocaleString("en", { maximumSignificantDigits: 3 })}`, ["length", "max_tokens"].includes(result.finishReason) && "cut off at the token limit",
    ].filter(Boolean).join(" · ");
    this.find("[data-turn]").setAttribute("href", `/turns/${result.turnId}`);
    this.find("[data-continue]").hidden = this.reply.length === 0;
    this.find("[data-result]").hidden = false;
    this.find("[name=expected]").value = this.reply.filter((part) => part.type === "text").map((part) => part.text).join("\n");
  }

  /** @param {HTMLElement} form */
  async save(form) {
    const fields = /** @type {HTMLInputElement[]} */ (all("[name]", form)).map((field) => [field.name, field.type === "checkbox" ? field.checked : field.value.trim()]);
    form.closest("details")?.removeAttribute("open");
    try {
      const saved = await (await post(`/${form.getAttribute("data-save")}`, { variant: this.read(), ...Object.fromEntries(fields) })).json();
      this.tell("good", saved.text, saved.link);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      this.tell("bad", error.message);
    }
  }
}

/** @param {string} path @param {object} body @param {AbortSignal} [signal] */
const post = (path, body, signal) =>
  request(`/playground${path}?${new URLSearchParams({ shown: document.body.dataset.instance ?? "" })}`, {
    method: "POST", body: JSON.stringify(body), signal, headers: { "Content-Type": "application/json" },
  });

/** Reads server-sent events as the server writes them. EventSource cannot post. @param {Response} response */
async function* eventsOf(response) {
  const reader = /** @type {ReadableStream} */ (response.body).pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", read; !(read = await reader.read()).done; ) {
    const events = (rest + read.value).split("\n\n");
    rest = events.pop() ?? "";
    for (const event of events) {
      const [, name, data] = event.match(/^event: (\w+)\ndata: (.*)$/s) ?? [];
      if (name) yield [name, JSON.parse(data)];
    }
  }
}

/** @type {Card[]} */
const cards = [];

/** Shows a field for each variable and placeholder, and what depends on the number of variants. */
function refresh() {
  const names = new Map();
  cards.forEach((card, index) => {
    card.find("[data-title]").textContent = String.fromCharCode(65 + index);
    card.find("[data-remove-variant]").hidden = cards.length === 1;
    card.find("[data-count]").textContent = `${card.variant.messages.length} in all`;
    const set = card.settingFields().filter((field) => field.name !== "model" && field.value.trim()).map((field) => field.name.replace("_", " "));
    card.find("[data-settings-gist]").textContent = set.length > 0 ? `Settings: ${set.join(", ")}` : "Settings and tools";
    for (const message of card.variant.messages) {
      if (message.placeholder) names.set(message.placeholder, "A question, or a JSON list of messages");
      for (const part of message.parts?.filter((part) => part.type === "text") ?? []) {
        for (const [, name] of part.text?.matchAll(/\{\{\s*([\p{L}_][\p{L}\p{N}_. -]*?)\s*\}\}/gu) ?? []) names.set(name, "");
      }
    }
  });
  for (const notice of all("[data-lacked]")) notice.hidden = !cards.some((card) => card.find("[name=model]").value === notice.dataset.lacked);
  inside(document, "[data-add-variant]").disabled = cards.length === mostVariants;
  inside(document, "#variables").hidden = names.size === 0;
  // Fields that are made again would lose a click that is under way.
  const [fields, shown] = [inside(document, "#variables .fields"), JSON.stringify([...names])];
  if (fields.dataset.shown === shown) return;
  fields.dataset.shown = shown;
  fields.replaceChildren(...Array.from(names, ([name, placeholder]) => {
    const area = make("textarea", { className: "grows", placeholder, value: variables[name] ?? "", oninput: () => (variables[name] = area.value) });
    return make("label", { className: "field" }, name, area);
  }));
}

/** @param {Variant} variant */
function addCard(variant) {
  const card = new Card(variant);
  cards.push(card);
  list.append(card.element);
  refresh();
}

const runAll = () => inside(document, "[data-run-all]").disabled || cards.forEach((card) => card.run());

on("click", "[data-add-variant]", () => addCard(structuredClone(cards[cards.length - 1].read())));
on("click", "[data-run-all]", runAll);
on("keydown", "body", (_, event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && runAll());

addCard(JSON.parse(list.dataset.start ?? ""));
