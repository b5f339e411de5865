import OpenAI from "openai";

export async function* tokens(baseURL, prompt) {
  const client = new OpenAI({ baseURL, apiKey: "unused", maxRetries: 0 });
  const messages = [{ role: "user", content: prompt }];
  for await (const chunk of await client.chat.completions.create({ model: "mock", messages, stream: true })) {
    yield chunk.choices[0].delta.content;
  }
}
