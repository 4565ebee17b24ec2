//! One request from start to end. It is sent again only when it certainly has not started.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::FutureExt;

use super::call::{Cause, Ending, Event, Failure, Mailbox, Request, UpstreamTask};
use super::catalog::TaskSupport;
use super::connection::Connection;
use super::link::Pending;
use super::older::Translation;
use super::routing::{Lease, Router};
use super::tasks::{self, Following};
use super::{health, roots, upkeep};
use crate::wire::{RpcError, protocol};

const MAX_TRIES: u32 = 3;
/// How long a list may wait before the roots that the upstream wants are taken to be blocking it.
const BLOCKED_BY_ROOTS: Duration = Duration::from_secs(5);

/// A request that has been handed to a connection.
struct Attempt {
    lease: Lease,
    pending: Pending,
    /// Kept only if the ending may call for it, since the arguments can be large.
    request: Option<Box<Request>>,
    tool: Option<String>,
    is_tool_list: bool,
    is_call: bool,
    offers_task: bool,
    translation: Option<Box<Translation>>,
}

enum Next {
    End(Ending),
    /// Send the request again, or after the last try end with this.
    Again(Box<Request>, Ending),
}

pub async fn run(router: Arc<Router>, mut request: Box<Request>, mailbox: Arc<Mailbox>) -> Ending {
    let (mut tries, mut needs_task) = (0, false);
    loop {
        tries += 1;
        // Boxed, so that a call that waits for long does not keep the room that these steps take.
        let next = match Box::pin(begin(&router, request, &mailbox, needs_task)).await {
            Err(next) => next,
            Ok(mut attempt) => {
                let ending = attempt.ending(&mailbox).await;
                Box::pin(attempt.conclude(&router, ending, &mailbox, &mut needs_task)).await
            }
        };
        match next {
            Next::Again(again, _) if tries < MAX_TRIES => request = again,
            Next::Again(_, ending) | Next::End(ending) => return ending,
        }
        mailbox.mark_unsent();
        if let Some(stored) = mailbox.stored_arguments.get()
            && let Err(error) = Box::pin(stored.restore(&mut request)).await
        {
            return Ok(Err(error));
        }
    }
}

async fn begin(
    router: &Router,
    mut request: Box<Request>,
    mailbox: &Arc<Mailbox>,
    needs_task: bool,
) -> Result<Attempt, Next> {
    let lease = match router.lease(&request).await {
        Ok(lease) => lease,
        Err(cause @ Cause::Unreachable(_)) if report_unreachable(router, &cause) => {
            return Err(Next::Again(request, Err(Failure::Unsent(cause))));
        }
        Err(cause) => return Err(Next::End(Err(Failure::Unsent(cause)))),
    };
    let connection = &lease.connection;
    let (link, is_older) = (&connection.link, connection.identity.is_older());
    let is_call = protocol::is_call(&request.method);
    let translation = is_older.then(|| Translation::begin(&mut request).map(Box::new)).transpose();
    let translation = translation.map_err(|error| Next::End(Ok(Err(error))))?;
    if is_call && roots::may_be_wanted(link) {
        Box::pin(roots::settle(link, mailbox)).await;
    }

    let offers_task = needs_task || should_offer_task(connection, &request);
    let pending = if offers_task {
        let mut offering = request.clone();
        tasks::offer(&mut offering, is_older);
        link.send(&offering, mailbox)
    } else {
        link.send(&request, mailbox)
    };
    // A process that has already gone refuses at once, and any later failure is reported as it is.
    let may_resend = router.context.is_http() || link.peer.ended.initialized();
    let may_need_task = offers_task || !is_older && connection.identity.has_tasks;
    Ok(Attempt {
        pending,
        tool: request.tool().map(String::from),
        is_tool_list: request.method == "tools/list",
        is_call,
        offers_task,
        translation,
        request: (may_resend || may_need_task).then_some(request),
        lease,
    })
}

/// Has the main connection opened afresh, and says whether it was up.
fn report_unreachable(router: &Router, cause: &Cause) -> bool {
    router.main.current().map(|main| main.link.peer.end(cause.clone())).is_ok()
}

/// A task of an HTTP upstream outlives every gateway. A process's dies with it, so it gains nothing.
fn should_offer_task(connection: &Connection, request: &Request) -> bool {
    let (link, identity) = (&connection.link, &connection.identity);
    let gains = identity.has_tasks && link.endpoint.is_some() && request.prefers_task;
    if !identity.is_older() {
        return gains && request.method == "tools/call";
    }
    let tool = request.tool().and_then(|name| link.peer.context.catalog.find(&name));
    tool.is_some_and(|tool| match tool.task_support {
        TaskSupport::Required => true,
        TaskSupport::Optional => gains,
        TaskSupport::Forbidden => false,
    })
}

impl Attempt {
    async fn ending(&mut self, mailbox: &Mailbox) -> Ending {
        let link = &self.lease.connection.link;
        if !self.is_call
            && roots::may_be_wanted(link)
            && !link.peer.profile.reaches_client_directly()
        {
            match Box::pin(tokio::time::timeout(BLOCKED_BY_ROOTS, &mut self.pending)).await {
                Ok(ending) => return ending,
                Err(_) => roots::put_off(
                    &link.peer,
                    RpcError::internal("the client can only be asked during a call"),
                ),
            }
        }
        std::future::poll_fn(|context| {
            if let (Some(request), Some(_)) = (&mut self.request, mailbox.stored_arguments.get()) {
                request.drop_large_arguments();
            }
            self.pending.poll_unpin(context)
        })
        .await
    }

    async fn conclude(
        mut self,
        router: &Router,
        mut ending: Ending,
        mailbox: &Arc<Mailbox>,
        needs_task: &mut bool,
    ) -> Next {
        let connection = self.lease.connection.clone();
        let (link, is_older) = (&connection.link, connection.identity.is_older());
        if let Some(request) = self.request.take() {
            if !matches!(ending, Ok(Ok(_))) {
                if Box::pin(self.never_started(router, &mut ending, needs_task)).await {
                    return Next::Again(request, ending);
                }
            } else if let Ok(Ok(result)) = &ending
                && self.offers_task
                && let Some(id) = tasks::announced(result, is_older)
            {
                if let Some(endpoint) = &link.endpoint {
                    let task = UpstreamTask { id: id.clone(), affinity: endpoint.affinity() };
                    mailbox.push(Event::Task(Box::new(task)));
                }
                let following =
                    Following::new(link.clone(), connection.clone(), id, *request, mailbox.clone());
                ending = Box::pin(following.run(Some(self.pending.id))).await;
            }
        }

        let outcome = match ending {
            Ok(outcome) => outcome,
            Err(Failure::Rejected(rejection)) => Err(rejection.into_error()),
            Err(failure) => {
                if let (Failure::Lost(Cause::Exited { calls, .. }), Some(tool)) =
                    (&failure, &self.tool)
                {
                    router.crashes.record(tool, link.peer.number, *calls, Instant::now());
                }
                return Next::End(Err(failure));
            }
        };
        self.lease.loan.iter_mut().for_each(|loan| loan.is_finished = true);
        if let Some(tool) = self.tool.as_ref().filter(|_| self.lease.is_apart) {
            router.crashes.acquit(tool);
        }
        // The catalog holds the tools as the main connection's revision describes them.
        if let (Ok(page), true) = (&outcome, self.is_tool_list)
            && is_older == router.main.identity().is_older()
        {
            router.context.catalog.learn(page);
        }
        Next::End(Ok(match self.translation {
            Some(translation) => translation.finish(&link.peer, outcome),
            None => outcome,
        }))
    }

    /// Whether an ending shows that the request never started, and that another try can do better.
    /// It goes by statuses, codes and probes, never by the wording of an error.
    async fn never_started(
        &mut self,
        router: &Router,
        ending: &mut Ending,
        needs_task: &mut bool,
    ) -> bool {
        let Connection { link, identity, .. } = &*self.lease.connection;
        let (rejection, error) = match &*ending {
            Err(Failure::Unsent(cause)) => {
                if matches!(cause, Cause::Unreachable(_)) {
                    report_unreachable(router, cause);
                }
                return true;
            }
            Err(Failure::Rejected(rejection)) => (Some(rejection), rejection.error.as_ref()),
            Ok(Err(error)) => (None, Some(error)),
            _ => return false,
        };
        let code = error.map(RpcError::code);
        if !identity.is_older() && !self.offers_task && error.is_some_and(tasks::is_required) {
            *needs_task = true;
            return true;
        } else if code == Some(RpcError::HEADER_MISMATCH)
            && !identity.is_older()
            && self.tool.is_some()
        {
            // The tool's schema may have changed which arguments it wants in headers.
            // Only the transport's own check, which comes before the tool, has status 400.
            let is_from_transport = rejection.is_some();
            return upkeep::load_catalog(link, identity).await.is_ok() && is_from_transport;
        }

        let is_wrong_version = code == Some(RpcError::UNSUPPORTED_VERSION);
        if !is_wrong_version && !rejection.is_some_and(|it| health::is_suspicious(it)) {
            return false;
        }
        let is_reply = rejection.is_none_or(|it| it.is_reply) && !is_wrong_version;
        let has_session = link.endpoint.as_ref().is_some_and(|it| it.session.get().is_some());
        // The specification says 404 for an unknown session, but many servers say 400.
        let is_unknown_session =
            has_session && !is_reply && rejection.is_some_and(|it| it.status == 404);
        let verdict =
            if is_unknown_session { Some(Cause::SessionLost) } else { health::check(link).await };
        let Some(cause) = verdict else { return false };
        link.peer.end(cause.clone());
        // What has ended one session may have ended them all, or changed the revision.
        if let Ok(main) = router.main.current()
            && let Some(cause) = health::check(&main.link).await
        {
            main.link.peer.end(cause);
        }
        if !is_reply {
            *ending = Err(Failure::Unsent(cause));
        }
        !is_reply
    }
}
