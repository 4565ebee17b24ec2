export { durableTasks, type DurableTasks, type DurableTasksOptions } from "./extension.js";
export { tool, type Tool, type ToolConfig, type ToolContext, type ToolOutcome } from "./tool.js";
