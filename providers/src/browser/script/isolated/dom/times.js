// Times such as "2 minutes ago", which change while what they describe stays the same.

const AMOUNT = String.raw`(?:\d+|an?|a few|una?|eine[mr]|une|uma?|een|quelques) ?\p{L}+\.?`;
const RELATIVE_TIME = new RegExp(
  String.raw`(?<![\p{L}\d])(?:(?:(?:about|over|almost|less than) )?${AMOUNT} (?:ago|fa|geleden|temu|назад|atrás)|` +
    String.raw`(?:vor|hace|há|il y a) ${AMOUNT}|(?:second|minute)s ago|(?:minutę|минуту) (?:temu|назад)|` +
    String.raw`in \d+ (?:second|minute)s?|just now|^now$|gerade eben|à l.instant|только что)(?!\p{L})|` +
    String.raw`\d+ ?(?:秒|分|分钟|分鐘|時間|小时|小時|日|天)前|たった今|刚刚`,
  "giu",
);

/** @param {string} text */
export const withoutTimes = (text) => text.replace(RELATIVE_TIME, "").trim();
