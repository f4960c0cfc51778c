// Stands in for WebSockets. What the server sent is played in order, each part once the page has sent what it followed.

/** @typedef {{ type: "send" | "receive", time: number, opcode: number, data: string, isOwn?: boolean }} Message */
/** @typedef {{ url: string, protocol: string, messages: Message[] }} Conversation */
/** @typedef {{ sent?: Message, replies: Message[] }} Round */

const [TEXT, BINARY] = [1, 2];
const [LONGEST_PAUSE, ANSWERS_AN_ACTION] = [1000, 2000];
const CALL_NUMBER = /^(?:ref|seq|ts|timestamp|nonce|(?:req|request|msg|message|call|correlation)_?id)$/i;

/** @param {string} text @returns {Record<string, unknown> | undefined} */
function parsed(text) {
  try {
    const value = JSON.parse(text);
    return value instanceof Object ? value : undefined;
  } catch {
    return undefined;
  }
}

/** The fields that only number a call. A bare `id` may name a thing, unless it stands beside the call's arguments. @param {Record<string, unknown>} call */
function callNumbers(call) {
  if (Array.isArray(call)) return call.at(-1) instanceof Object ? ["0", "1"].filter((place) => /^\d+$/.test(String(call[place]))) : [];
  const hasArguments = ["jsonrpc", "params", "payload"].some((name) => name in call);
  return Object.keys(call).filter((name) => CALL_NUMBER.test(name) || (name === "id" && hasArguments));
}

/** @param {Message} message */
function meaningOf({ opcode, data }) {
  const call = opcode === TEXT && parsed(data);
  for (const name of call ? callNumbers(call) : []) if (call) call[name] = 0;
  return call ? JSON.stringify(call) : data;
}

/** As a page starts, it may tell of the reader's clock or screen. Only the form of that is compared. @param {Message} message */
function formOf({ opcode, data }) {
  const call = opcode === TEXT && parsed(data);
  return call ? Object.keys(call).join() : opcode === TEXT ? data.replace(/[\w-]*\d[\w-]*/g, "0") : null;
}

/** @param {Conversation} conversation */
function roundsOf({ messages }) {
  /** @type {Round[]} */
  const rounds = [{ replies: [] }];
  for (const message of messages) {
    if (message.type === "send") rounds.push({ sent: message, replies: [] });
    else rounds[rounds.length - 1].replies.push(message);
  }
  return rounds;
}

/** Those at the same address, or else at one that differs only in what was made up for the connection. @type {(url: string, all: Conversation[]) => Conversation[]} */
function conversationsAt(url, all) {
  /** @type {((address: URL) => string)[]} */
  const forms = [
    ({ pathname, search }) => pathname + search,
    ({ pathname, search }) => (pathname + search).replace(/\/\d{3}\/\w{8}\/|(?=[\w%.-]*\d)[\w%.-]{10,}/g, "0"),
  ];
  const wanted = new URL(url);
  const ofTheHost = all.filter((each) => new URL(each.url).host === wanted.host);
  return forms.map((form) => ofTheHost.filter((each) => form(new URL(each.url)) === form(wanted))).find((found) => found.length) ?? [];
}

/** @param {string | Blob | BufferSource} data @returns {Promise<Message>} */
async function messageOf(data) {
  if (!(data instanceof Blob || data instanceof ArrayBuffer || ArrayBuffer.isView(data))) return { type: "send", time: 0, opcode: TEXT, data: String(data) };
  const bytes = new Uint8Array(await new Blob([data]).arrayBuffer());
  return { type: "send", time: 0, opcode: BINARY, data: Array.from(bytes, (byte) => String.fromCharCode(byte)).join("") };
}

/**
 * @param {() => Promise<Conversation[]>} recorded Those of this page.
 * @param {(url: string, message: Message) => void} onMiss For what a reader's action sends, if the copy has no answer to it.
 */
export function replayedSocket(recorded, onMiss) {
  let actedAt = -Infinity;
  for (const type of ["click", "keydown", "change", "popstate"]) addEventListener(type, () => (actedAt = performance.now()), true);

  class WebSocket extends EventTarget {
    readyState = 0;
    bufferedAmount = 0;
    binaryType = "blob";
    protocol = "";
    extensions = "";
    #rounds = /** @type {Round[]} */ ([]);
    #played = new Set();
    /** From each call's number in the recording to the one that the page has given it now. */
    #numbers = new Map();
    #turn;

    /** @param {string | URL} url */
    constructor(url) {
      super();
      this.url = new URL(url, document.baseURI).href.replace(/^http/, "ws");
      this.#turn = recorded().then((all) => this.#open(conversationsAt(this.url, all)));
    }

    /** @param {string | Blob | BufferSource} data */
    send(data) {
      if (!this.readyState) throw new DOMException("Still in CONNECTING state.", "InvalidStateError");
      const [message, time, latestAction] = [messageOf(data), performance.now(), actedAt];
      this.#turn = this.#turn.then(async () => this.#answer(await message, latestAction === -Infinity, time < latestAction + ANSWERS_AN_ACTION));
    }

    close(code = 1005, reason = "") {
      if (this.readyState < 2) setTimeout(() => ((this.readyState = 3), this.#fire(new CloseEvent("close", { code, reason, wasClean: true }))));
      this.readyState = Math.max(this.readyState, 2);
    }

    /** Without a recording it opens all the same, since a page would only try again. @param {Conversation[]} conversations */
    async #open(conversations) {
      if (this.readyState) return;
      this.#rounds = conversations.flatMap(roundsOf);
      [this.readyState, this.protocol] = [1, conversations[0]?.protocol ?? ""];
      this.#fire(new Event("open"));
      if (conversations.length) await this.#play(this.#rounds[0]);
    }

    /** @param {Message} message @param {boolean} isOwn @param {boolean} followsAnAction */
    async #answer(message, isOwn, followsAnAction) {
      const [meaning, form] = [meaningOf(message), formOf(message)];
      const same = this.#rounds.filter(({ sent }) => sent && meaningOf(sent) === meaning);
      const alike = isOwn ? this.#rounds.filter(({ sent }) => sent?.isOwn && formOf(sent) === form) : [];
      const round = [...same, ...alike].find((each) => !this.#played.has(each)) ?? (followsAnAction ? same.at(-1) : undefined);
      if (!round?.sent) return void (followsAnAction && onMiss(this.url, message));
      const [then, now] = [parsed(round.sent.data), parsed(message.data)];
      for (const name of then && now ? callNumbers(then) : []) this.#numbers.set(`${name} ${then?.[name]}`, now?.[name]);
      await this.#play(round);
    }

    /** @param {Round} round */
    async #play(round) {
      this.#played.add(round);
      for (const [place, { time, opcode, data }] of round.replies.entries()) {
        const pause = place ? Math.min(time - round.replies[place - 1].time, LONGEST_PAUSE) : 0;
        await new Promise((resolve) => setTimeout(resolve, pause));
        if (this.readyState !== 1) return;
        const { buffer } = Uint8Array.from(opcode === BINARY ? data : "", (letter) => letter.charCodeAt(0));
        const content = opcode === TEXT ? this.#renumbered(data) : this.binaryType === "blob" ? new Blob([buffer]) : buffer;
        this.#fire(new MessageEvent("message", { data: content, origin: new URL(this.url).origin }));
      }
    }

    /** @param {string} text */
    #renumbered(text) {
      const reply = (this.#numbers.size && parsed(text)) || {};
      const changed = Object.keys(reply).filter((name) => (this.#numbers.get(`${name} ${reply[name]}`) ?? reply[name]) !== reply[name]);
      for (const name of changed) reply[name] = this.#numbers.get(`${name} ${reply[name]}`);
      return changed.length ? JSON.stringify(reply) : text;
    }

    /** @param {Event} event */
    #fire(event) {
      this.dispatchEvent(event);
      try {
        /** @type {any} */ (this)[`on${event.type}`]?.(event);
      } catch (error) {
        reportError(error);
      }
    }
  }
  for (const owner of [WebSocket, WebSocket.prototype]) Object.assign(owner, { CONNECTING: 0, OPEN: 1, CLOSING: 2, CLOSED: 3 });
  return WebSocket;
}
