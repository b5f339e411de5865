export async function async_sum(a, b) {
  await new Promise((resolve) => setTimeout(resolve, 100));
  return a + b;
}
