// The two kinds of token. All that keeps one customer from another is in this file.

import { createHmac } from "node:crypto";

const secret = process.env.GATEWAY_JWT_SECRET;
if (!secret) throw new Error("set GATEWAY_JWT_SECRET to the gateway's");

/** A customer's users may read its vans, and no others. */
export const readerToken = (customer) =>
  sign({ sub: `user-of-${customer}`, subscribe: [{ topic: "fleet", view: { where: { customer } } }] });

/** A van may report only as itself, and only to its own customer. */
export const vanToken = (van, customer) =>
  sign({ sub: van, publish: [{ topic: "fleet", view: { keys: [van], where: { customer } } }] });

/** Any JWT library does the same. */
function sign(claims) {
  const iat = Math.floor(Date.now() / 1000);
  const text = [{ alg: "HS256" }, { ...claims, iat, exp: iat + 600 }]
    .map((part) => Buffer.from(JSON.stringify(part)).toString("base64url"))
    .join(".");
  return `${text}.${createHmac("sha256", secret).update(text).digest("base64url")}`;
}
