export { durableTasks, type DurableTasks, type DurableTasksOptions } from "./extension.js";
export type { CloseOptions } from "./runner.js";
export { tool, type StepOptions, type Tool, type ToolConfig, type ToolContext, type ToolOutcome } from "./tool.js";
