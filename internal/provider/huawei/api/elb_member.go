package api

import (
	"cmp"
	"context"
	"net/http"

	"hawser.io/hawser/internal/provider/huawei/model"
)

// MemberBatchSize is the most members that one batch call takes.
const MemberBatchSize = 200

// EachMember visits the members of every pool in the project, some perhaps twice. The pools' own links say which is whose.
func (c *Client) EachMember(ctx context.Context, visit func(model.Member)) error {
	request := call{service: elb, op: "ListAllMembers", method: http.MethodGet, path: "/v3/{project}/elb/members"}
	_, err := inScope(ctx, c, request, "members", func(r call) ([]model.Member, error) {
		return nil, again(func() error { return walk(ctx, c, r, "members", model.Member.Key, visit) })
	})
	return err
}

const membersPath = "/v3/{project}/elb/pools/{}/members"

// Members lists the members of one pool.
func (c *Client) Members(ctx context.Context, poolID string) ([]model.Member, error) {
	request := call{service: elb, op: "ListMembers", method: http.MethodGet, path: membersPath, args: []string{poolID}}
	return list(ctx, c, request, "members", model.Member.Key)
}

// CreateMember adds one member to a pool.
func (c *Client) CreateMember(ctx context.Context, poolID string, f model.MemberFields) (model.Member, error) {
	request := call{service: elb, op: "CreateMember", method: http.MethodPost, path: membersPath, args: []string{poolID}}
	return one[model.Member](ctx, c, request, "member", f)
}

// UpdateMember changes the member that f.ID names.
func (c *Client) UpdateMember(ctx context.Context, poolID string, f model.MemberFields) error {
	request := call{service: elb, op: "UpdateMember", method: http.MethodPut, path: membersPath + "/{}", args: []string{poolID, f.ID}}
	f.ID = ""
	_, err := one[model.Member](ctx, c, request, "member", f)
	return err
}

// DeleteMember removes the member that f.ID names.
func (c *Client) DeleteMember(ctx context.Context, poolID string, f model.MemberFields) error {
	request := call{service: elb, op: "DeleteMember", method: http.MethodDelete, path: membersPath + "/{}", args: []string{poolID, f.ID}}
	return c.do(ctx, request, nil, nil)
}

// Batch is one of the calls that change many members at once. Not every cloud offers them.
type Batch struct{ op, path string }

// The batch calls.
var (
	BatchAdd    = Batch{"BatchCreateMembers", "batch-add"}
	BatchUpdate = Batch{"BatchUpdateMembers", "batch-update"}
	BatchDelete = Batch{"BatchDeleteMembers", "batch-delete"}
)

// BatchResult is the outcome for one member of a batch.
type BatchResult struct {
	model.Member
	// Result is "successful", "existed" or "not found".
	Result string `json:"ret_status"`
}

// BatchMembers changes up to [MemberBatchSize] members. The caller checks each result.
func (c *Client) BatchMembers(ctx context.Context, batch Batch, poolID string, members []model.MemberFields) ([]BatchResult, error) {
	request := call{service: elb, op: batch.op, method: http.MethodPost, path: membersPath + "/" + batch.path, args: []string{poolID}}
	results, err := one[[]BatchResult](ctx, c, request, "members", members)
	if batch == BatchUpdate {
		// This reply has no outcomes: it lists the members as they have become.
		for i := range results {
			results[i].Result = cmp.Or(results[i].Result, "successful")
		}
	}
	return results, err
}
