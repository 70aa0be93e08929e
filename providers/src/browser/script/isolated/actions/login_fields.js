// Finding the fields of a sign-in form.

import { lineage, queryAllDeep } from "../dom/utils.js";
import { accessibleName } from "../a11y/accessible_name.js";
import { refFor } from "../snapshot/refs.js";
import { takesText } from "../a11y/roles.js";
import { isOneTimeCode, isSecret } from "../a11y/secrets.js";
import { isVisible } from "../dom/visibility.js";

const USER_WORDS =
  /user|login|e-?mail|account|identifier|phone|benutzer|usuario|utilisateur|utente|логин|ユーザー|用户|账号/i;

const SIGN_IN_BUTTON =
  /^(sign.?in|log.?(in|on)|continue|next|verify|submit|anmelden|einloggen|weiter|iniciar sesi[oó]n|entrar|acceder|continuar|se connecter|connexion|continuer|accedi|inloggen|zaloguj( się)?|войти|ログイン|登录|登入)\W*$/i;

/** The nearest button that is named as a sign-in's is, within the field's form if it has one.
 * @param {HTMLInputElement | undefined} field @returns {Element | undefined} */
function signInButton(field) {
  const boxes = field ? (field.form ? [field.form] : [...lineage(field)].slice(1, 7)) : [];
  return boxes
    .flatMap((box) => [...box.querySelectorAll("button,[type=submit i],[type=button i],[role=button]")])
    .find((button) => isVisible(button) && SIGN_IN_BUTTON.test(accessibleName(button, "button")));
}

/** The username, password and code fields. A two-page sign-in shows only some of them at a time.
 * @returns {{username?: number, password?: number, code?: number, button?: number}} */
export function signInFields() {
  const all = /** @type {HTMLInputElement[]} */ (queryAllDeep("input:not(:disabled)"));
  const inputs = all.filter((input) => takesText(input) && isVisible(input));
  const passwords = inputs.filter((input) => isSecret(input) && !isOneTimeCode(input));
  const password =
    passwords.find((input) => input.autocomplete.includes("current-password")) ??
    passwords.find((input) => passwords.filter((other) => other.form === input.form).length === 1) ??
    passwords.find((input) => !input.autocomplete.includes("new-password"));
  const code = inputs.find(isOneTimeCode);
  const plain = inputs.filter((input) => !isSecret(input) && input.type !== "search" && !input.readOnly);
  const before = password
    ? plain.filter((input) => input.form === password.form && inputs.indexOf(input) < inputs.indexOf(password))
    : plain;
  /** @param {HTMLInputElement} input */
  const forUser = (input) =>
    USER_WORDS.test([input.type, input.name, input.id, input.autocomplete, accessibleName(input, "textbox")].join(" "));
  const username =
    before.find((input) => input.autocomplete.includes("username")) ??
    (password ? (before.findLast(forUser) ?? before.at(-1)) : before.find(forUser));
  const button = signInButton(password ?? code ?? username);
  return {
    button: button && refFor(button),
    username: username && refFor(username),
    password: password && refFor(password),
    code: code && refFor(code),
  };
}
