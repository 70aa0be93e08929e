// The socket to one tab. Input goes in order, and movement waits its turn instead of piling up.

import { connect } from "./api.js";

/**
 * @param {string} tab
 * @param {{onNews: (news: any) => void, onFrame: (frame: Blob) => void, onBreak: () => void}} listener
 */
export function openTabSocket(tab, { onNews, onFrame, onBreak }) {
  let unanswered = 0;
  /** @type {any} */
  let movement = null;
  /** @type {(() => void)[]} */
  const awaitingAnswers = [];

  /** @param {unknown} manual */
  const write = (manual) => void (unanswered += +socket.send(manual));
  function flush() {
    if (movement) write({ input: { mouse: movement } });
    movement = null;
  }

  function release() {
    if (!unanswered) awaitingAnswers.splice(0).forEach((resolve) => resolve());
  }
  function forgetInput() {
    [unanswered, movement] = [0, null];
    release();
  }

  const open = () =>
    connect(`/tabs/${tab}/live`, {
      onBlob: onFrame,
      onJson(news) {
        if (!("scene" in news) && --unanswered === 0) flush();
        release();
        onNews(news);
      },
      onBreak() {
        forgetInput();
        onBreak();
      },
    });
  let socket = open();

  // No frames are drawn for a console that no one can see.
  function followVisibility() {
    socket.close();
    forgetInput();
    if (!document.hidden) socket = open();
  }
  document.addEventListener("visibilitychange", followVisibility);

  return {
    close() {
      document.removeEventListener("visibilitychange", followVisibility);
      socket.close();
    },
    /** Resolves once the tab has taken all that was sent. @returns {Promise<void>} */
    drained: () => new Promise((resolve) => (awaitingAnswers.push(resolve), release())),
    /** @param {any} manual */
    send(manual) {
      const mouse = manual.input?.mouse;
      if (!["move", "wheel"].includes(mouse?.motion)) {
        flush();
        return write(manual);
      }
      if (movement?.motion !== mouse.motion) flush();
      if (movement?.delta) mouse.delta = [0, 1].map((axis) => mouse.delta[axis] + movement.delta[axis]);
      movement = mouse;
      if (!unanswered) flush();
    },
  };
}
