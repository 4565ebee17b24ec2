//! What the rest of the gateway sees of the upstream.

use std::sync::Arc;

use futures_util::FutureExt;

use super::call::{Call, Caller, Cause, Ending, Failure, Mailbox, Request, UpstreamTask};
use super::catalog::{Catalog, Tool};
use super::changes::Changes;
use super::context::Context;
use super::identity::Identity;
use super::link::Link;
use super::peer::Profile;
use super::routing::Router;
use super::sole_client::SoleClient;
use super::tasks::Following;
use super::{exchange, roots, upkeep};
use crate::budget::Budget;
use crate::options::Options;
use crate::telemetry;
use crate::wire::{Object, RpcError};

/// Keeps the upstream running, and sends requests to it.
pub struct Supervisor {
    router: Arc<Router>,
}

impl Supervisor {
    /// Fails with the cause if the first start does.
    pub async fn start(options: Options, budget: Arc<Budget>) -> Result<Arc<Self>, Cause> {
        let context = Context::new(options, budget);
        match Router::start(context.clone()).await {
            Ok(router) => Ok(Arc::new(Self { router: Arc::new(router) })),
            Err(cause) => {
                context.stop().await;
                Err(cause)
            }
        }
    }

    pub fn identity(&self) -> Arc<Identity> {
        self.router.main.identity()
    }

    pub fn catalog(&self) -> &Catalog {
        &self.router.context.catalog
    }

    /// A tool as the upstream lists it now, for a decision that an outdated hint would make unsafe.
    pub async fn fresh_tool(&self, name: &str) -> Result<Option<Arc<Tool>>, Cause> {
        let main = self.router.main.wait().await?;
        upkeep::load_catalog(&main.link, &main.identity).await?;
        Ok(self.catalog().find(name))
    }

    pub fn changes(&self) -> &Changes {
        &self.router.context.changes
    }

    pub fn is_up(&self) -> bool {
        self.router.main.current().is_ok()
    }

    /// Waits until the upstream is up, or until a try at starting it has failed.
    pub async fn until(&self, up: bool) {
        self.router.main.until(up).await;
    }

    /// Sends a request, once the call is first polled.
    pub fn call(&self, mut request: Request) -> Call {
        let span = telemetry::upstream_span(&request.method, request.tool().as_deref());
        request.trace = telemetry::outgoing(&span, &request.trace);
        let mailbox = Arc::<Mailbox>::default();
        let exchange = exchange::run(self.router.clone(), Box::new(request), mailbox.clone());
        let record = move |ending: &Ending| {
            if let Ok(Err(error)) = ending {
                telemetry::record_error(&span, &error.code().to_string());
            }
        };
        Call::new(mailbox, exchange.inspect(record).boxed())
    }

    /// Follows a task that the upstream made for this request, on this node or another. It never
    /// starts the work again. After [`Lost`](super::Event::Lost) the task can be followed anew.
    pub fn follow(&self, request: Request, task: UpstreamTask) -> Call {
        let mailbox = Arc::<Mailbox>::default();
        mailbox.begin_sending();
        let context = &self.router.context;
        let profile = request.caller().map(|caller| Profile::private(context, caller, &request));
        let opened = profile.and_then(|it| self.router.main.connector.rejoin(&it, &task.affinity));
        let Some((link, wanted)) = opened else {
            let error =
                RpcError::internal("the task runs in an HTTP upstream, and this is not one");
            return Call::new(mailbox, std::future::ready(Ok::<_, Failure>(Err(error))).boxed());
        };
        let following = Following::new(link, wanted, task.id, request, mailbox.clone());
        Call::new(mailbox, following.run(None).boxed())
    }

    /// Cancels a task of the upstream that no call is following, in the background.
    pub fn cancel_task(&self, request: Request, task: UpstreamTask) {
        drop(self.follow(request, task));
    }

    /// Says that the gateway has one client, and returns once the upstream has been told of it. An
    /// older upstream is started again for that, since it can only be initialized once.
    pub async fn serve_only(&self, client: SoleClient) {
        self.router.context.sole_client.send_replace(Some(Arc::new(client)));
        self.router.main.until_introduced().await;
    }

    /// The older processes and sessions that are one client's alone.
    fn own_links(&self, caller: &Caller) -> Vec<Link> {
        let is_sole = self.router.context.sole_client.borrow().is_some();
        let main = self.router.main.current().ok().filter(|_| is_sole);
        let own = self.router.pool.connections(|key| is_sole || key.caller == *caller);
        own.iter().chain(&main).map(|it| it.link.clone()).filter(|it| it.peer.is_older()).collect()
    }

    /// Passes a client's notification to those, and says whether there were any.
    pub async fn notify(&self, caller: &Caller, method: &str, params: &Object) -> bool {
        let links = self.own_links(caller);
        for link in &links {
            match method {
                roots::CHANGED => roots::announce_change(link, params).await,
                _ => link.notify(method, params).await,
            }
        }
        !links.is_empty()
    }

    /// Whether an older upstream has asked for the sole client's roots outside a call.
    pub async fn wants_roots(&self) -> bool {
        let Ok(main) = self.router.main.wait().await else { return false };
        roots::may_be_wanted(&main.link) && roots::latest(&main.link).await.is_some()
    }

    /// Takes the roots that a sole client of the current revision has listed.
    pub async fn set_roots(&self, caller: &Caller, listed: Object) {
        let Some(client) = self.router.context.sole_client.borrow().clone() else { return };
        let earlier = client.roots().replace(listed.clone());
        let have_changed = earlier.is_none_or(|earlier| earlier.text() != listed.text());
        for link in self.own_links(caller) {
            roots::update(&link, &listed, have_changed).await;
        }
    }

    /// Ends the upstream sessions of a client that has ended its own.
    pub fn forget(&self, caller: &Caller) {
        self.router.pool.remove(caller);
    }

    /// Ends every process and session, and waits until they are gone.
    pub async fn stop(&self) {
        self.router.context.stop().await;
    }
}
