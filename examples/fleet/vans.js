// Stands in for the vans' trackers. Each reports straight to the gateway, once a second.

import { vanToken } from "./tokens.js";

const VANS_EACH = 12;

export function driveVans(gateway, customers) {
  const vans = customers.flatMap((customer) =>
    Array.from({ length: VANS_EACH }, (_, i) => ({ key: `${customer}-${i + 1}`, customer })),
  );
  const complain = (error) => console.error(`A van could not report: ${error.cause ?? error.message}`);
  setInterval(() => Promise.all(vans.map((van, i) => report(gateway, van, i))).catch(complain), 1000);
}

async function report(gateway, { key, customer }, number) {
  const time = Date.now();
  const angle = time / 60_000 + number * 2.4;
  const radius = 0.01 + 0.003 * (number % VANS_EACH);
  const data = {
    customer,
    time,
    lat: 47.38 + radius * Math.sin(angle),
    lon: 8.54 + 1.5 * radius * Math.cos(angle),
  };
  const reply = await fetch(`${gateway}/v1/topics/fleet`, {
    method: "POST",
    headers: { Authorization: `Bearer ${vanToken(key, customer)}` },
    body: JSON.stringify({ key, data }),
  });
  const answer = await reply.text();
  if (!reply.ok) throw new Error(`${key}: ${answer}`);
}
