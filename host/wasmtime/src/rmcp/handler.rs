//! The `ServerHandler` that stands in front of the author's.

#![expect(deprecated, reason = "a wrapper must forward the methods of older revisions too")]

use std::borrow::Cow;

use rmcp::model::*;
use rmcp::service::{NotificationContext, RequestContext, RoleServer, SubscriptionContext};
use rmcp::{ErrorData, ServerHandler};

use super::call::call;
use super::durable::Durable;
use super::wire::{answers, detailed, to_json};
use crate::cache::{self, Scope};
use crate::values::milliseconds;

type Context = RequestContext<RoleServer>;
type Reply<T> = Result<T, ErrorData>;

/// A server with task tools added, from [`Durable::wrap`].
#[derive(Clone)]
pub struct DurableServer<S> {
    durable: Durable,
    server: S,
}

impl Durable {
    /// Adds the task tools, the `tasks/*` methods and the cache policies to a server. It is cheap,
    /// so call it for each server that a transport makes.
    pub fn wrap<S>(&self, server: S) -> DurableServer<S> {
        DurableServer { durable: self.clone(), server }
    }
}

impl<S> DurableServer<S> {
    /// Applies the method's policy, if it has one. rmcp itself removes hints for older clients.
    fn stamp(
        &self,
        method: &str,
        retry: bool,
        (ttl_ms, scope): (&mut Option<u64>, &mut Option<CacheScope>),
    ) -> Reply<()> {
        let Some(policy) = self.durable.policies.get(method).copied() else { return Ok(()) };
        // rmcp's handler macros write a zero into these two lists, which is no hint of the author's.
        ttl_ms.take_if(|ttl| *ttl == 0 && matches!(method, "tools/list" | "prompts/list"));
        let own_ttl = ttl_ms.as_ref().map(to_json).transpose()?;
        let own_scope = scope.as_ref().map(to_json).transpose()?;
        let (ttl, cache_scope) = (own_ttl.as_deref(), own_scope.as_deref());
        let hints = cache::Hints { result_type: None, ttl_ms: ttl, cache_scope };
        let request = cache::Request { method, policy: Some(policy), retry, ..Default::default() };
        let decided = cache::decide(&request, &hints)?;
        *ttl_ms = decided.map(|policy| milliseconds(policy.ttl));
        *scope = decided.map(|policy| match policy.scope {
            Scope::Private => CacheScope::Private,
            Scope::Public => CacheScope::Public,
        });
        Ok(())
    }
}

fn declare_tasks(capabilities: &mut ServerCapabilities) {
    capabilities.tools.get_or_insert_default();
    capabilities.extensions.get_or_insert_default().entry(TASKS_EXTENSION_ID.into()).or_default();
}

macro_rules! forward {
    ($($method:ident($($argument:ident: $type:ty),*) -> $output:ty;)*) => {$(
        fn $method(&self, $($argument: $type),*) -> impl Future<Output = $output> + Send + '_ {
            self.server.$method($($argument),*)
        }
    )*};
}

macro_rules! forward_list {
    ($($method:ident($name:literal) -> $output:ty;)*) => {$(
        async fn $method(
            &self,
            request: Option<PaginatedRequestParams>,
            context: Context,
        ) -> Reply<$output> {
            let mut list = self.server.$method(request, context).await?;
            self.stamp($name, false, (&mut list.ttl_ms, &mut list.cache_scope))?;
            Ok(list)
        }
    )*};
}

impl<S: ServerHandler> ServerHandler for DurableServer<S> {
    fn get_info(&self) -> ServerConfig {
        let mut info = self.server.get_info();
        declare_tasks(&mut info.capabilities);
        info
    }

    async fn initialize(
        &self,
        request: InitializeRequestParams,
        context: Context,
    ) -> Reply<InitializeResult> {
        let mut info = self.server.initialize(request, context).await?;
        declare_tasks(&mut info.capabilities);
        Ok(info)
    }

    async fn discover(&self, context: Context) -> Reply<DiscoverResult> {
        let mut info = self.server.discover(context).await?;
        declare_tasks(&mut info.capabilities);
        // These fields are not optional, so zero stands for no hint.
        let (mut ttl_ms, mut scope) =
            (info.ttl_ms > 0).then_some((info.ttl_ms, info.cache_scope)).unzip();
        self.stamp("server/discover", false, (&mut ttl_ms, &mut scope))?;
        if let Some(hints) = ttl_ms.zip(scope) {
            (info.ttl_ms, info.cache_scope) = hints;
        }
        Ok(info)
    }

    fn get_tool(&self, name: &str) -> Option<Tool> {
        let tool = self.durable.runner.tools.get(name).map(|tool| tool.definition.clone());
        tool.or_else(|| self.server.get_tool(name))
    }

    async fn list_tools(
        &self,
        request: Option<PaginatedRequestParams>,
        context: Context,
    ) -> Reply<ListToolsResult> {
        let is_first_page = request.as_ref().is_none_or(|request| request.cursor.is_none());
        let mut list = match self.server.list_tools(request, context).await {
            Err(error) if error.code == ErrorCode::METHOD_NOT_FOUND => ListToolsResult::default(),
            list => list?,
        };
        let tools = &self.durable.runner.tools;
        list.tools.retain(|tool| !tools.contains_key(tool.name.as_ref()));
        if is_first_page {
            list.tools.extend(tools.values().map(|tool| tool.definition.clone()));
        }
        self.stamp("tools/list", false, (&mut list.ttl_ms, &mut list.cache_scope))?;
        Ok(list)
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: Context,
    ) -> Reply<CallToolResponse> {
        match self.durable.runner.tools.get(request.name.as_ref()) {
            Some(tool) => {
                let owner = self.durable.owner(&context)?;
                call(&self.durable.runner, tool, &owner, request, context).await
            }
            None => self.server.call_tool(request, context).await,
        }
    }

    async fn get_task(&self, request: GetTaskParams, context: Context) -> Reply<GetTaskResult> {
        let owner = self.durable.owner(&context)?;
        Ok(GetTaskResult::new(detailed(self.durable.store().get(&owner, &request.task_id).await?)?))
    }

    async fn update_task(&self, request: UpdateTaskParams, context: Context) -> Reply<()> {
        let owner = self.durable.owner(&context)?;
        let answers = answers(request.input_responses)?;
        Ok(self.durable.store().answer(&owner, &request.task_id, answers).await?)
    }

    async fn cancel_task(&self, request: CancelTaskParams, context: Context) -> Reply<()> {
        Ok(self.durable.store().cancel(&self.durable.owner(&context)?, &request.task_id).await?)
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        context: Context,
    ) -> Reply<ReadResourceResponse> {
        let retry = request.input_responses.is_some() || request.request_state.is_some();
        let mut response = self.server.read_resource(request, context).await?;
        if let ReadResourceResponse::Complete(read) = &mut response {
            self.stamp("resources/read", retry, (&mut read.ttl_ms, &mut read.cache_scope))?;
        }
        Ok(response)
    }

    forward_list! {
        list_prompts("prompts/list") -> ListPromptsResult;
        list_resources("resources/list") -> ListResourcesResult;
        list_resource_templates("resources/templates/list") -> ListResourceTemplatesResult;
    }

    fn supported_protocol_versions(&self) -> Cow<'static, [ProtocolVersion]> {
        self.server.supported_protocol_versions()
    }

    fn accepted_subscription_filter(
        &self,
        requested: &SubscriptionFilter,
    ) -> Option<SubscriptionFilter> {
        self.server.accepted_subscription_filter(requested)
    }

    forward! {
        ping(context: Context) -> Reply<()>;
        complete(request: CompleteRequestParams, context: Context) -> Reply<CompleteResult>;
        set_level(request: SetLevelRequestParams, context: Context) -> Reply<()>;
        get_prompt(request: GetPromptRequestParams, context: Context) -> Reply<GetPromptResponse>;
        listen(context: SubscriptionContext) -> Reply<()>;
        subscribe(request: SubscribeRequestParams, context: Context) -> Reply<()>;
        unsubscribe(request: UnsubscribeRequestParams, context: Context) -> Reply<()>;
        list_skills(request: Option<PaginatedRequestParams>, context: Context)
            -> Reply<ListSkillsResult>;
        get_skill(request: GetSkillRequestParams, context: Context) -> Reply<GetSkillResult>;
        read_resource_directory(request: ReadResourceDirectoryRequestParams, context: Context)
            -> Reply<ReadResourceDirectoryResult>;
        on_custom_request(request: CustomRequest, context: Context) -> Reply<CustomResult>;
        on_cancelled(sent: CancelledNotificationParam, context: NotificationContext<RoleServer>)
            -> ();
        on_progress(sent: ProgressNotificationParam, context: NotificationContext<RoleServer>) -> ();
        on_initialized(context: NotificationContext<RoleServer>) -> ();
        on_roots_list_changed(context: NotificationContext<RoleServer>) -> ();
        on_custom_notification(sent: CustomNotification, context: NotificationContext<RoleServer>)
            -> ();
    }
}
