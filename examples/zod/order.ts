import { z } from "zod";

const Order = z.object({
  id: z.string().startsWith("ord-"),
  email: z.email(),
  items: z.array(z.object({ sku: z.string(), quantity: z.int().positive(), price: z.number().nonnegative() })).min(1),
});

export function validate(input: unknown) {
  const { data, error } = Order.safeParse(input);
  if (error) return { valid: false, problems: error.issues.map((issue) => issue.path.join(".")) };
  return { valid: true, total: data.items.reduce((sum, item) => sum + item.quantity * item.price, 0) };
}
